#pragma once

#include <memory>
#include <mutex>

#include "core/buffer.hpp"
#include "kernels/backend/cuda/runtime.hpp"
#include "kernels/math/fixed_point.hpp"
#include "kernels/math/linear_algebra.hpp"
#include "kernels/matrix/rows.hpp"

namespace scpipe::cuda {

// cuBLAS and cuSOLVER. All lanes share one stream and one scratch area: a SYRK fills the GPU by
// itself, and cuBLAS promises the same bits from run to run only on a single stream.
class DenseAlgebra {
 public:
  // With `sums_integers`, Gram matrices are those of kernels/backend/cuda/slices.hpp.
  DenseAlgebra(std::pmr::memory_resource* device_memory, bool sums_integers);
  ~DenseAlgebra();

  // Loads the libraries and their kernels by working a small problem.
  void warm_up(bool with_solver);
  // Queues Lane::gram() for rows that are wholly on the GPU, and records `done` after it.
  void start_gram(const Rows& rows, fixed_point::Sums sums, const Event& done);
  Eigenpairs top_eigenpairs(const Matrix& symmetric, int64_t count);

 private:
  struct Blas;
  struct Solver;

  // Adds A'A, for the rows x columns matrix in tile_, to square_ or replaces it.
  void start_syrk(int rows, int columns, bool add);
  // Replaces square_ likewise.
  void start_sliced_gram(int rows, int columns);

  std::pmr::memory_resource* memory_;
  std::mutex blas_mutex_, solver_mutex_;
  Stream blas_stream_, solver_stream_;
  std::unique_ptr<Blas> blas_;
  std::unique_ptr<Solver> solver_;
  bool sums_integers_;
  Buffer tile_, square_, slices_;
};

}  // namespace scpipe::cuda
