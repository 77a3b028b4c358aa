// scpipe_rates FILE FOLDER: what the machine does bare, as JSON, to hold a run's times against.
// One rank measures reading FILE, uploading and writing in FOLDER; several measure the all-reduce.
#include <algorithm>
#include <cstring>

#include "app/process/world.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/parallel.hpp"
#include "core/range.hpp"
#include "core/stopwatch.hpp"
#include "kernels/backend/backend_choice.hpp"
#include "pipeline/machine/resources.hpp"

namespace scpipe {
namespace {

constexpr int64_t kPiece = 1 << 21;

// In GB/s: the median of three.
double rate(int64_t bytes, const std::function<void()>& move) {
  std::array<double, 3> seconds{};
  for (double& taken : seconds) {
    const Stopwatch stopwatch;
    move();
    taken = stopwatch.seconds();
  }
  std::sort(seconds.begin(), seconds.end());
  return static_cast<double>(bytes) / seconds[1] / 1e9;
}

std::vector<Buffer> buffers(int count, std::pmr::memory_resource* memory) {
  std::vector<Buffer> all;
  all.reserve(count);
  for (int i = 0; i < count; ++i) all.emplace_back(memory, kPiece);
  return all;
}

void measure_one_rank(const char* input, const char* folder, Backend& backend, int threads) {
  const std::vector<Buffer> on_host = buffers(threads, backend.transfer_memory());
  for (const Buffer& buffer : on_host) std::memset(buffer.data(), 1, kPiece);
  const File file = File::open_to_read(input);
  const int64_t bytes = file.size();
  const int64_t pieces = divide_up(bytes, kPiece);
  fmt::print(R"({{"read_gb_per_s": {:.2f})", rate(bytes, [&] {
               parallel_for(pieces, threads, [&](size_t piece, int worker) {
                 const int64_t offset = static_cast<int64_t>(piece) * kPiece;
                 file.read(offset,
                           std::span(on_host[worker].data(), std::min(kPiece, bytes - offset)));
               });
             }));

  if (backend.has_device()) {
    const std::vector<Buffer> on_device = buffers(threads, backend.memory());
    std::vector<std::unique_ptr<Lane>> lanes(threads);
    for (auto& lane : lanes) lane = backend.make_lane();
    fmt::print(R"(, "upload_gb_per_s": {:.2f})", rate(pieces * kPiece, [&] {
                 parallel_for(pieces, threads, [&](size_t, int worker) {
                   lanes[worker]->copy(on_device[worker].data(), on_host[worker].data(), kPiece);
                 });
               }));
  }

  const int64_t written = divide_up<int64_t>(pieces, 8);  // an output is about that much smaller
  std::vector<File> outputs;                              // removed only after the timing
  fmt::print(R"(, "write_gb_per_s": {:.2f}}})"
             "\n",
             rate(written * kPiece, [&] {
               const File& output = outputs.emplace_back(File::scratch(folder));
               for (int64_t piece = 0; piece < written; ++piece) {
                 output.write(piece * kPiece, std::span(on_host[0].data(), kPiece));
               }
             }));
}

void measure_all_reduce(Backend& backend, Communicator& ranks) {
  constexpr int64_t kBytes = int64_t{1} << 26;  // the sums of a 2,000-gene covariance
  const Buffer words(backend.memory(), kBytes);
  backend.fill(words.data(), 0, kBytes);
  const double measured = rate(kBytes, [&] {
    backend.all_reduce(words.as<int64_t>(), kBytes / sizeof(int64_t), Communicator::Reduction::sum);
  });
  if (!ranks.is_root()) return;
  fmt::print(R"({{"all_reduce_gb_per_s": {:.2f}, "all_reduce_on": "{} ranks, {}"}})"
             "\n",
             measured, ranks.size(), backend.description());
}

}  // namespace
}  // namespace scpipe

int main(int argc, char** argv) {
  using namespace scpipe;
  return run_on_all_ranks([&](Communicator& ranks) {
    if (argc != 3) throw UserError("usage: scpipe_rates FILE FOLDER");
    const int threads = claim_cores({}, ranks);
    const std::unique_ptr<Backend> backend = BackendChoice("auto", ranks).open(threads);
    if (ranks.size() == 1) {
      measure_one_rank(argv[1], argv[2], *backend, threads);
    } else {
      measure_all_reduce(*backend, ranks);
    }
  });
}
