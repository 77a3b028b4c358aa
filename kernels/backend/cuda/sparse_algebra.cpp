#include "kernels/backend/cuda/sparse_algebra.hpp"

#include <cusparse.h>

#include "core/error.hpp"
#include "kernels/backend/cuda/launchers.hpp"
#include "kernels/backend/cuda/shared_library.hpp"

namespace scpipe::cuda {
namespace {

void check_status(cusparseStatus_t status) {
  if (status == CUSPARSE_STATUS_ALLOC_FAILED) check(cudaErrorMemoryAllocation, "");
  if (status != CUSPARSE_STATUS_SUCCESS) {
    throw SystemError("cuSPARSE failed with status {}", static_cast<int>(status));
  }
}

}  // namespace

struct SparseAlgebra::Library {
  explicit Library(cudaStream_t stream) {
    check_status(create(&handle));
    check_status(set_stream(handle, stream));
  }
  ~Library() { destroy(handle); }

  SharedLibrary library{"cusparse", CUSPARSE_VER_MAJOR};
  SCPIPE_IMPORT(create, cusparseCreate);
  SCPIPE_IMPORT(destroy, cusparseDestroy);
  SCPIPE_IMPORT(set_stream, cusparseSetStream);
  SCPIPE_IMPORT(transpose_size, cusparseCsr2cscEx2_bufferSize);
  SCPIPE_IMPORT(transpose, cusparseCsr2cscEx2);
  cusparseHandle_t handle = nullptr;
};

void SparseAlgebra::Csr::resize(int row_count, int column_count, int entry_count) {
  rows = row_count;
  columns = column_count;
  entries = entry_count;
  offsets.room_for<int32_t>(rows + 1);
  indices.room_for<int32_t>(entries);
  values.room_for<double>(entries);
}

SparseAlgebra::SparseAlgebra(const Stream& stream, std::pmr::memory_resource* device_memory)
    : stream_(stream),
      sparse_(std::make_unique<Library>(stream)),
      matrix_(device_memory),
      transposed_(device_memory),
      by_slot_(device_memory),
      by_column_(device_memory),
      workspace_(device_memory) {}

SparseAlgebra::~SparseAlgebra() {
  try_to_use_device();  // for the library's handle
}

std::byte* SparseAlgebra::workspace(size_t bytes) {
  if (bytes > workspace_.size()) stream_.wait();  // the last call may still be using it
  return workspace_.room_for(bytes);
}

void SparseAlgebra::start_transpose() {
  const auto call = [&](auto* function, auto last) {
    check_status(function(
        sparse_->handle, matrix_.rows, matrix_.columns, matrix_.entries, matrix_.values.data(),
        matrix_.offsets.as<int>(), matrix_.indices.as<int>(), transposed_.values.data(),
        transposed_.offsets.as<int>(), transposed_.indices.as<int>(), CUDA_R_64F,
        CUSPARSE_ACTION_NUMERIC, CUSPARSE_INDEX_BASE_ZERO, CUSPARSE_CSR2CSC_ALG1, last));
  };
  size_t bytes = 0;
  call(sparse_->transpose_size, &bytes);
  call(sparse_->transpose, workspace(bytes));
}

// Up to CUDA 13.0, cuSPARSE's only deterministic product takes ten times as long as this kernel.
void SparseAlgebra::start_product(const Csr& matrix, const double* right, int32_t width,
                                  double* out) {
  start_csr_times(stream_, matrix.rows, matrix.offsets.as<int32_t>(), matrix.indices.as<int32_t>(),
                  matrix.values.as<double>(), right, width, out);
}

void SparseAlgebra::gram_times(const Rows& rows, std::span<const uint32_t> offsets, const double* v,
                               int32_t width, fixed_point::Sums sums) {
  const auto slots = static_cast<int>(rows.slots);
  const auto entries = static_cast<int>(offsets.back());
  if (entries == 0) return;
  matrix_.resize(slots, rows.columns, entries);
  transposed_.resize(rows.columns, slots, entries);
  auto* by_slot = by_slot_.room_for<double>(size_t{rows.slots} * width);
  auto* by_column = by_column_.room_for<double>(sums.count);

  stream_.start_copy(matrix_.offsets.data(), offsets.data(), offsets.size_bytes());
  start_compact(stream_, rows,
                {.offsets = matrix_.offsets.as<uint32_t>(),
                 .indices = matrix_.indices.data(),
                 .values = matrix_.values.data()});
  start_transpose();
  start_product(matrix_, v, width, by_slot);
  start_product(transposed_, by_slot, width, by_column);
  start_add_terms(stream_, by_column, sums);
  stream_.wait();
}

}  // namespace scpipe::cuda
