#include <cstring>

#include "kernels/backend/backend_choice.hpp"
#include "kernels/backend/cpu/cpu_lane.hpp"
#include "kernels/math/lanczos.hpp"

namespace scpipe {
namespace {

// Above this size LAPACK's reduction to tridiagonal form, on one thread, is slower than iterating.
constexpr int64_t kLargestDirectSolve = 1500;
// Far below float32's rounding, since products with a matrix in memory are cheap.
constexpr double kTolerance = 1e-10;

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
    if (n <= kLargestDirectSolve || n < 2 * lanczos_basis_size(count)) {
      return scpipe::top_eigenpairs(std::move(symmetric), count);
    }
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < j; ++i) symmetric(i, j) = symmetric(j, i);
    }
    const auto times = [&](const Matrix& v) { return transposed_times(symmetric, v, threads_); };
    return lanczos(n, count, kTolerance, times, threads_);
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
