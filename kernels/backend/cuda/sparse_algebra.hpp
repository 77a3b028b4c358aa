#pragma once

#include <memory>
#include <span>

#include "core/buffer.hpp"
#include "kernels/backend/cuda/runtime.hpp"
#include "kernels/math/fixed_point.hpp"
#include "kernels/matrix/rows.hpp"

namespace scpipe::cuda {

// The products of the iterative PCA, on one stream. cuSPARSE transposes.
class SparseAlgebra {
 public:
  SparseAlgebra(const Stream& stream, std::pmr::memory_resource* device_memory);
  ~SparseAlgebra();

  // Does Lane::gram_times() for rows that are wholly on the GPU. `offsets`, on the host, says where
  // each slot's non-zeros would start, and where the last one's end.
  void gram_times(const Rows& rows, std::span<const uint32_t> offsets, const double* v,
                  int32_t width, fixed_point::Sums sums);

 private:
  struct Library;
  struct Csr {
    explicit Csr(std::pmr::memory_resource* memory)
        : offsets(memory), indices(memory), values(memory) {}
    void resize(int row_count, int column_count, int entry_count);

    int rows = 0;
    int columns = 0;
    int entries = 0;
    Buffer offsets, indices, values;
  };

  void start_transpose();
  void start_product(const Csr& matrix, const double* right, int32_t width, double* out);
  std::byte* workspace(size_t bytes);

  const Stream& stream_;
  std::unique_ptr<Library> sparse_;
  Csr matrix_, transposed_;
  Buffer by_slot_, by_column_, workspace_;
};

}  // namespace scpipe::cuda
