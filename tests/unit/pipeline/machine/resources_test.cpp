#include "pipeline/machine/resources.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <cmath>

#include "core/buffer.hpp"
#include "pipeline/machine/host.hpp"
#include "tests/unit/pipeline/text_files.hpp"

namespace scpipe {
namespace {

// The first of several ranks on one node that are all bound alike.
class Crowd : public Communicator {
 public:
  explicit Crowd(int size) : size_(size) {}
  int size() const override { return size_; }
  int node_size() const override { return size_; }
  std::vector<Bytes> all_gather_bytes(std::span<const std::byte> mine) override {
    return {static_cast<size_t>(size_), Bytes(mine.begin(), mine.end())};
  }

 private:
  int size_;
};

cpu_set_t affinity() {
  cpu_set_t cpus;
  REQUIRE(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
  return cpus;
}

}  // namespace

TEST_CASE("ranks share the cores, and each has at least one thread") {
  const cpu_set_t cpus = affinity();
  const auto cores = static_cast<int>(
      std::min<double>(CPU_COUNT(&cpus), std::ceil(Host().cpu_quota().value_or(1e6))));
  const ScopedVariable whole_node("SLURM_CPUS_ON_NODE", "100000");
  for (const int size : {1, 2, 1000}) {
    Crowd ranks(size);
    CHECK(claim_cores({.keep_binding = true}, ranks) == std::max(1, cores / size));
    CHECK(claim_cores({.threads = 5, .keep_binding = true}, ranks) == 5);
  }
  const ScopedVariable one_core("SLURM_CPUS_ON_NODE", "1");
  Communicator alone;
  CHECK(claim_cores({.keep_binding = true}, alone) == 1);
}

TEST_CASE("PBS's NCPUS is for each rank") {
  const cpu_set_t cpus = affinity();
  Crowd ranks(2);
  const int unconfined = claim_cores({.keep_binding = true}, ranks);
  {
    const ScopedVariable half("NCPUS", std::to_string(CPU_COUNT(&cpus) / 2).c_str());
    CHECK(claim_cores({.keep_binding = true}, ranks) == unconfined);
  }
  const ScopedVariable one("NCPUS", "1");
  Communicator alone;
  CHECK(claim_cores({.keep_binding = true}, alone) == 1);
}

TEST_CASE("a share of memory is of SLURM's allocation") {
  Crowd ranks(2);
  const auto limit = [&] {
    return static_cast<double>(host_memory_limit({.host_memory = {.share = 1}}, ranks) +
                               resident_bytes());
  };
  const double unconfined = limit();
  {
    const ScopedVariable all("SLURM_MEM_PER_NODE", "0");
    CHECK(limit() == doctest::Approx(unconfined).epsilon(0.1));
  }
  const ScopedVariable each("SLURM_MEM_PER_CPU", "1024");
  const ScopedVariable cpus("SLURM_CPUS_ON_NODE", "4");
  CHECK(limit() == doctest::Approx(0x1p31).epsilon(0.01));
  const ScopedVariable node("SLURM_MEM_PER_NODE", "3072");
  CHECK(limit() == doctest::Approx(0x1.8p30).epsilon(0.01));
}

TEST_CASE("a process without a launcher stays where taskset put it") {
  const cpu_set_t before = affinity();
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0);
  Communicator alone;
  CHECK(claim_cores({}, alone) == 1);
  const cpu_set_t after = affinity();
  CHECK(CPU_EQUAL(&after, &one));
  sched_setaffinity(0, sizeof(before), &before);
}

TEST_CASE("a share of memory is divided among the node's ranks, and a size is not") {
  Crowd ranks(4);
  CHECK(host_memory_limit({.host_memory = {.bytes = 123}}, ranks) == 123);
  const auto limit = static_cast<double>(host_memory_limit({.host_memory = {.share = 0.5}}, ranks));
  const auto free_bytes = static_cast<double>(Host().free_bytes().value_or(0));
  CHECK(limit == doctest::Approx(free_bytes / 8).epsilon(0.25));
}

TEST_CASE("a share of memory respects the limit on address space") {
  rlimit before{};
  REQUIRE(getrlimit(RLIMIT_AS, &before) == 0);
  const rlimit tight{static_cast<rlim_t>(Host().process_bytes("VmSize") + 100'000'000),
                     before.rlim_max};
  REQUIRE(setrlimit(RLIMIT_AS, &tight) == 0);
  Communicator alone;
  const int64_t limit = host_memory_limit({.host_memory = {.share = 0.5}}, alone);
  setrlimit(RLIMIT_AS, &before);
  CHECK(limit == doctest::Approx(50e6).epsilon(0.1));
}

TEST_CASE("resident memory counts what has been touched") {
  const int64_t before = resident_bytes();
  const Buffer buffer(host_memory(), 32'000'000);
  std::memset(buffer.data(), 1, buffer.size());
  CHECK(resident_bytes() - before > 30'000'000);
  CHECK(peak_resident_bytes() - before > 30'000'000);
}

}  // namespace scpipe
