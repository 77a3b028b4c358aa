#include "kernels/backend/cuda/dense_algebra.hpp"

#include <cublas_v2.h>
#include <cusolverDn.h>

#include "core/error.hpp"
#include "core/random.hpp"
#include "kernels/backend/cuda/launchers.hpp"
#include "kernels/backend/cuda/shared_library.hpp"
#include "kernels/backend/cuda/slices.hpp"
#include "kernels/backend/gpu_overhead.hpp"

namespace scpipe::cuda {
namespace {

constexpr size_t kTileElements = gpu_overhead::kGramTileElements;

void check_status(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) check(cudaErrorMemoryAllocation, "");
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw SystemError("cuBLAS failed with status {}", static_cast<int>(status));
  }
}

void check_status(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) check(cudaErrorMemoryAllocation, "");
  if (status != CUSOLVER_STATUS_SUCCESS) {
    throw SystemError("cuSOLVER failed with status {}", static_cast<int>(status));
  }
}

}  // namespace

struct DenseAlgebra::Blas {
  explicit Blas(cudaStream_t stream) {
    check_status(create(&handle));
    check_status(set_stream(handle, stream));
  }
  ~Blas() { destroy(handle); }

  SharedLibrary library{"cublas", CUBLAS_VER_MAJOR};
  SCPIPE_IMPORT(create, cublasCreate_v2);
  SCPIPE_IMPORT(destroy, cublasDestroy_v2);
  SCPIPE_IMPORT(set_stream, cublasSetStream_v2);
  SCPIPE_IMPORT(syrk, cublasDsyrk_v2);
  // The header overloads it.
  using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, const void*,
                              cudaDataType, int, const void*, void*, cudaDataType, int,
                              cublasComputeType_t, cublasGemmAlgo_t);
  Gemm* gemm = library.find<Gemm>("cublasGemmEx");
  cublasHandle_t handle = nullptr;
};

struct DenseAlgebra::Solver {
  explicit Solver(cudaStream_t stream) {
    check_status(create(&handle));
    check_status(set_stream(handle, stream));
  }
  ~Solver() { destroy(handle); }

  SharedLibrary library{"cusolver", CUSOLVER_VER_MAJOR};
  SCPIPE_IMPORT(create, cusolverDnCreate);
  SCPIPE_IMPORT(destroy, cusolverDnDestroy);
  SCPIPE_IMPORT(set_stream, cusolverDnSetStream);
  SCPIPE_IMPORT(workspace_size, cusolverDnDsyevdx_bufferSize);
  SCPIPE_IMPORT(solve, cusolverDnDsyevdx);
  cusolverDnHandle_t handle = nullptr;
};

DenseAlgebra::DenseAlgebra(std::pmr::memory_resource* device_memory, bool sums_integers)
    : memory_(device_memory),
      sums_integers_(sums_integers),
      tile_(device_memory),
      square_(device_memory),
      slices_(device_memory) {}

DenseAlgebra::~DenseAlgebra() {
  try_to_use_device();  // for the libraries' handles
}

void DenseAlgebra::warm_up(bool with_solver) {
  use_device();
  {
    constexpr size_t kTypicalSize =
        gpu_overhead::kUsualGramColumns;  // cuBLAS picks, and loads, its kernel by size
    const std::lock_guard lock(blas_mutex_);
    blas_stream_.wait();
    tile_.room_for<double>(kTileElements);
    square_.room_for<double>(kTypicalSize * kTypicalSize);
    check(cudaMemsetAsync(tile_.data(), 0, tile_.size(), blas_stream_), "clear memory");
    if (sums_integers_) {
      start_sliced_gram(kTypicalSize, kTypicalSize);
    } else {
      start_syrk(kTypicalSize, kTypicalSize, false);
    }
    blas_stream_.wait();
  }
  if (!with_solver) return;
  constexpr int64_t kSize = 600;
  Matrix sample(kSize, kSize);
  for (size_t i = 0; i < sample.values.size(); ++i) sample.values[i] = random_uniform(1, i);
  top_eigenpairs(sample, 50);
}

void DenseAlgebra::start_syrk(int rows, int columns, bool add) {
  if (!blas_) blas_ = std::make_unique<Blas>(blas_stream_);
  const double one = 1;
  const double kept = add ? 1 : 0;
  // Column-major, the tile is A' and the lower triangle is our upper one.
  check_status(blas_->syrk(blas_->handle, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, columns, rows, &one,
                           tile_.as<double>(), columns, &kept, square_.as<double>(), columns));
}

void DenseAlgebra::start_sliced_gram(int rows, int columns) {
  if (!blas_) blas_ = std::make_unique<Blas>(blas_stream_);
  Slices slices{rows, columns};
  if (slices_.size() < slices.bytes()) blas_stream_.wait();
  slices.memory = slices_.room_for(slices.bytes());
  start_slicing(blas_stream_, tile_.as<double>(), slices);
  const auto multiply = [&](int one, int other, int32_t kept, int32_t* product) {
    const int32_t unit = 1;
    check_status(blas_->gemm(blas_->handle, CUBLAS_OP_T, CUBLAS_OP_N, slices.side(), slices.side(),
                             slices.depth(), &unit, slices.slice(one), CUDA_R_8I, slices.depth(),
                             slices.slice(other), CUDA_R_8I, slices.depth(), &kept, product,
                             CUDA_R_32I, slices.side(), CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT));
  };
  for (int order = Slices::kCount - 1; order >= 0; --order) {
    for (int i = 0; 2 * i < order; ++i) multiply(i, order - i, i > 0 ? 1 : 0, slices.mixed());
    if (order % 2 == 0) multiply(order / 2, order / 2, 0, slices.pure());
    start_folding(blas_stream_, slices, order, square_.as<double>());
  }
}

void DenseAlgebra::start_gram(const Rows& rows, fixed_point::Sums sums, const Event& done) {
  const std::lock_guard lock(blas_mutex_);
  const size_t columns = rows.columns;
  if (tile_.size() == 0 || square_.size() < columns * columns * sizeof(double)) {
    blas_stream_.wait();
    tile_.room_for<double>(kTileElements);
    square_.room_for<double>(columns * columns);
  }
  auto tile_rows = static_cast<uint32_t>(kTileElements / columns);
  if (sums_integers_) tile_rows = std::min(tile_rows, Slices::kMostRows);
  for (uint32_t first = 0; first < rows.slots; first += tile_rows) {
    const Rows tile = rows.slice(first, tile_rows);
    check(cudaMemsetAsync(tile_.data(), 0, tile.slots * columns * sizeof(double), blas_stream_),
          "clear memory");
    start_scatter(blas_stream_, tile, DType::f64, tile_.data());
    if (sums_integers_) {
      start_sliced_gram(static_cast<int>(tile.slots), rows.columns);
    } else {
      start_syrk(static_cast<int>(tile.slots), rows.columns, first > 0);
    }
    if (sums_integers_ || first + tile.slots == rows.slots) {
      start_add_triangle(blas_stream_, square_.as<double>(), rows.columns, sums);
    }
  }
  done.record(blas_stream_);
}

Eigenpairs DenseAlgebra::top_eigenpairs(const Matrix& symmetric, int64_t count) {
  use_device();
  const std::lock_guard lock(solver_mutex_);
  if (!solver_) solver_ = std::make_unique<Solver>(solver_stream_);
  const auto n = static_cast<int>(symmetric.rows);
  const int lowest = n - static_cast<int>(count) + 1;
  const Buffer matrix(memory_, symmetric.values.size() * sizeof(double));
  const Buffer values(memory_, n * sizeof(double));
  const Buffer status(memory_, sizeof(int));
  solver_stream_.start_copy(matrix.data(), symmetric.values.data(), matrix.size());

  int found = 0;
  int work_size = 0;
  const auto call = [&](auto* function, auto... rest) {
    check_status(function(solver_->handle, CUSOLVER_EIG_MODE_VECTOR, CUSOLVER_EIG_RANGE_I,
                          CUBLAS_FILL_MODE_LOWER, n, matrix.as<double>(), n, 0, 0, lowest, n,
                          &found, values.as<double>(), rest...));
  };
  call(solver_->workspace_size, &work_size);
  const Buffer work(memory_, work_size * sizeof(double));
  // cuSOLVER reads parts of its workspace before it writes them.
  check(cudaMemsetAsync(work.data(), 0, work.size(), solver_stream_), "clear memory");
  call(solver_->solve, work.as<double>(), work_size, status.as<int>());

  int failure = 0;
  std::vector<double> ascending(count);
  Matrix vectors(n, count);
  solver_stream_.start_copy(&failure, status.data(), sizeof(failure));
  solver_stream_.start_copy(ascending.data(), values.data(), count * sizeof(double));
  solver_stream_.start_copy(vectors.values.data(), matrix.data(), n * count * sizeof(double));
  solver_stream_.wait();
  if (failure != 0 || found != count) {
    throw SystemError("cuSOLVER found {} of {} eigenvalues, with status {}", found, count, failure);
  }
  return Eigenpairs::from_ascending(ascending, vectors);
}

}  // namespace scpipe::cuda
