#include <doctest/doctest.h>

#include "app/doctor/findings.hpp"
#include "kernels/backend/backend_choice.hpp"
#include "tests/unit/thread_ranks.hpp"

namespace scpipe::doctor {
namespace {

using Weight = Finding::Weight;

// One host of 64 cores, with a rank on each of its GPUs.
Facts healthy(int ranks) {
  Facts facts{.mpi = {"Open MPI v5.0.8", "/opt/mpi/bin/mpirun"},
              .launcher = Launcher{MpiFamily::open_mpi},
              .built_with_cuda = true};
  for (int rank = 0; rank < ranks; ++rank) {
    facts.ranks.push_back({.host = "a",
                           .host_cores = 64,
                           .launched_cores = 8,
                           .threads = 8,
                           .host_has_gpu = true,
                           .gpu = {.visible = ranks,
                                   .identity = std::to_string(rank),
                                   .free_bytes = 9,
                                   .total_bytes = 10}});
  }
  return facts;
}

void check_gravest(const Facts& facts, Weight weight, const std::string& words,
                   const std::vector<Transfer>& transfers = {}) {
  const std::vector<Finding> findings = judge(facts, transfers);
  REQUIRE(!findings.empty());
  const std::string text = findings[0].what + ". " + findings[0].remedy;
  CAPTURE(text);
  CHECK(findings[0].weight == weight);
  CHECK(text.find(words) != std::string::npos);
}

TEST_CASE("doctor finds nothing on a healthy host, and only notes that there is no GPU") {
  Facts facts = healthy(4);
  CHECK(judge(facts, {}).empty());
  CHECK(can_use_gpus(facts));
  for (RankFacts& rank : facts.ranks) rank.gpu = {.obstacle = "no GPU answers"};
  check_gravest(facts, Weight::warning, "has an NVIDIA driver, but no GPU answers");
  for (RankFacts& rank : facts.ranks) rank.host_has_gpu = false;
  check_gravest(facts, Weight::note, "ranks 0-3: no GPU answers");
  CHECK(!can_use_gpus(facts));
}

TEST_CASE("doctor warns of an HDF5 that makes reading slow") {
  Facts facts = healthy(2);
  facts.reads_chunks_in_parallel = false;
  check_gravest(facts, Weight::warning, "HDF5 1.10.10");
}

TEST_CASE("doctor judges GPUs") {
  Facts facts = healthy(4);
  SUBCASE("shared, which needs no NCCL") {
    facts.ranks[3].gpu.identity = "0";
    check_gravest(facts, Weight::warning, "ranks 0, 3: 2 ranks share a GPU");
    check_gravest(facts, Weight::warning, "Start 3 ranks");
    facts.ranks[1].gpu.missing_nccl = "can't load libnccl";
    CHECK(can_use_gpus(facts));
  }
  SUBCASE("without NCCL") {
    facts.ranks[1].gpu.missing_nccl = "can't load libnccl";
    check_gravest(facts, Weight::warning, "rank 1: several GPUs would reduce through MPI");
    CHECK(can_use_gpus(facts));
  }
  SUBCASE("without cuBLAS") {
    facts.ranks[2].gpu.missing_libraries = {"can't load libcublas"};
    check_gravest(facts, Weight::problem, "rank 2: can't load libcublas");
  }
  SUBCASE("missing on one rank") {
    facts.ranks[2].gpu = {.obstacle = "no GPU answers"};
    check_gravest(facts, Weight::problem, "would go unused");
  }
  SUBCASE("busy") {
    facts.ranks[0].gpu.free_bytes = 1;
    check_gravest(facts, Weight::warning, "taken by other processes");
  }
  SUBCASE("idle") {
    facts.ranks.pop_back();
    check_gravest(facts, Weight::note, "3 of a host's 4 GPUs");
  }
}

TEST_CASE("doctor judges cores, versions and links") {
  Facts facts = healthy(2);
  SUBCASE("one core under srun") {
    facts.launcher = Launcher{MpiFamily::slurm};
    facts.ranks[1].threads = 1;
    check_gravest(facts, Weight::warning, "srun --cpus-per-task");
  }
  SUBCASE("more ranks than cores") {
    for (RankFacts& rank : facts.ranks) rank.host_cores = 1;
    check_gravest(facts, Weight::warning, "2 ranks share a host's 1 core");
  }
  SUBCASE("two builds") {
    facts.ranks[1].versions = "another";
    check_gravest(facts, Weight::problem, "rank 1: scpipe or its libraries differ");
  }
  SUBCASE("a link") {
    check_gravest(facts, Weight::problem, "3 wrong values", {{"all-reduce", 8, 1e9, 0, 3}});
    facts.ranks[1].host = "b";
    check_gravest(facts, Weight::warning, "100 MB/s on rank 1", {{"all-reduce", 8, 1e8, 1, 0}});
  }
}

// Says that there are two ranks, and adds nothing of the other's.
struct Deaf final : Communicator {
  int size() const override { return 2; }
};

TEST_CASE("doctor's transfers pass on a ring of odd length, and notice a wrong sum") {
  ThreadRank::run(3, [](Communicator& ranks) {
    CHECK(test_send_and_receive(ranks).wrong_values == 0);
    CHECK(test_all_reduce(*make_cpu_backend(ranks, 1), ranks).wrong_values == 0);
  });
  Deaf deaf;
  CHECK(test_all_reduce(*make_cpu_backend(deaf, 1), deaf).wrong_values > 0);
}

}  // namespace
}  // namespace scpipe::doctor
