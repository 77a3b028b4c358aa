#include <cstring>

#include "core/parallel.hpp"
#include "core/range.hpp"
#include "kernels/backend/backend_choice.hpp"
#include "kernels/backend/cpu/cpu_lane.hpp"
#include "kernels/math/lanczos.hpp"

namespace scpipe {
namespace {

// Above this size LAPACK's reduction to tridiagonal form, on one thread, is slower than iterating.
constexpr int64_t kLargestDirectSolve = 1000;
// Far below float32's rounding, since products with a matrix in memory are cheap.
constexpr double kTolerance = 1e-10;
constexpr int64_t kWidth = 16;

class CpuBackend final : public Backend {
 public:
  CpuBackend(Communicator& ranks, int threads) : ranks_(ranks), threads_(threads) {}

  std::string name() const override { return "cpu"; }
  std::string description() const override {
    return ranks_.size() > 1 ? "cpu, with MPI reductions" : "cpu";
  }
  bool has_device() const override { return false; }
  int64_t device_budget(int64_t /*bytes*/, double /*share*/) const override { return 0; }
  std::pmr::memory_resource* memory() override { return host_memory(); }
  std::pmr::memory_resource* transfer_memory() override { return host_memory(); }

  std::unique_ptr<Lane> make_lane() override { return std::make_unique<CpuLane>(adder_); }
  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void fill(void* to, uint8_t byte, size_t bytes) override {
    if (bytes > 0) std::memset(to, byte, bytes);
  }

  void all_reduce(int64_t* words, size_t count, Communicator::Reduction how) override {
    ranks_.all_reduce({words, count}, how);
  }
  std::vector<double> values(fixed_point::Sums sums) override {
    std::vector<double> all(sums.count);
    for (size_t i = 0; i < sums.count; ++i) all[i] = sums.value(i);
    return all;
  }

  void finish() override {}
  void prepare_for_pca() override {}
  Eigenpairs top_eigenpairs(Matrix symmetric, int64_t count) override {
    const int64_t n = symmetric.rows;
    if (n <= kLargestDirectSolve || n < 2 * lanczos_basis_size(count, kWidth)) {
      return scpipe::top_eigenpairs(std::move(symmetric), count);
    }
    constexpr int64_t kBand = 16;  // so that the lines that are read across are used up
    parallel_for(divide_up(n, kBand), threads_, [&](size_t band, int) {
      const int64_t first = static_cast<int64_t>(band) * kBand;
      const int64_t end = std::min(first + kBand, n);
      for (int64_t i = 0; i < end; ++i) {
        for (int64_t j = std::max(first, i + 1); j < end; ++j) symmetric(i, j) = symmetric(j, i);
      }
    });
    const auto times = [&](const Matrix& v) { return transposed_times(symmetric, v, threads_); };
    return lanczos(n, count, times,
                   {.tolerance = kTolerance,
                    .width = kWidth,
                    .has_cheap_products = true,
                    .threads = threads_});
  }

 private:
  Communicator& ranks_;
  int threads_;
  SumAdder adder_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(Communicator& ranks, int threads) {
  return std::make_unique<CpuBackend>(ranks, threads);
}

}  // namespace scpipe
