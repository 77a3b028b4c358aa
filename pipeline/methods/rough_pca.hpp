#pragma once

#include <span>
#include <vector>

#include "kernels/backend/grid.hpp"
#include "kernels/thin_product/thin_product.hpp"
#include "pipeline/store/memory.hpp"

// The leading axes of one rank's cells, by Lanczos' method with products in float32, to residuals
// of 1e-4 of each eigenvalue.
namespace scpipe::pca {

// A CSR matrix on the host.
struct SparseCells {
  int64_t columns = 0;
  std::vector<uint32_t> offsets{0};
  std::vector<ThinProduct::Entry> entries;
};

// The fewest columns that it takes.
int64_t fewest_rough_columns(int64_t count);
// What sparse_axes() holds, with the cells.
Memory sparse_axes_memory(int64_t rows, int64_t columns, int64_t entries, int64_t count);

// Of few cells less `means`, whose scatter matrix would be larger than they are.
Matrix sparse_axes(const Grid& grid, SparseCells cells, std::span<const double> means,
                   int64_t count);

// Of a square scatter matrix in the back end's memory.
Matrix dense_axes(const Grid& grid, const float* scatter, int64_t columns, int64_t count);

}  // namespace scpipe::pca
