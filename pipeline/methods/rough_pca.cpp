#include "pipeline/methods/rough_pca.hpp"

#include <cmath>
#include <numeric>

#include "kernels/math/lanczos.hpp"

namespace scpipe::pca {
namespace {

constexpr int64_t kBlockWidth = ThinProduct::kWidth;

SparseCells transposed(const SparseCells& matrix) {
  SparseCells result{std::ssize(matrix.offsets) - 1, std::vector<uint32_t>(matrix.columns + 2),
                     std::vector<ThinProduct::Entry>(matrix.entries.size())};
  for (const ThinProduct::Entry entry : matrix.entries) ++result.offsets[entry.column + 2];
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  for (int32_t row = 0; row < result.columns; ++row) {
    for (uint32_t i = matrix.offsets[row]; i < matrix.offsets[row + 1]; ++i) {
      result.entries[result.offsets[matrix.entries[i].column + 1]++] = {row,
                                                                        matrix.entries[i].value};
    }
  }
  result.offsets.pop_back();
  return result;
}

// X'X - n m m', as a product of two sparse matrices in the back end's memory. The means are one
// more row of X, whose sign is turned in the transpose.
class SparseScatter {
 public:
  SparseScatter(const Grid& grid, SparseCells cells, std::span<const double> means) : grid_(grid) {
    const double root = std::sqrt(static_cast<double>(cells.offsets.size() - 1));
    for (int32_t column = 0; column < cells.columns; ++column) {
      cells.entries.push_back({column, static_cast<float>(root * means[column])});
    }
    cells.offsets.push_back(static_cast<uint32_t>(cells.entries.size()));
    SparseCells genes = transposed(cells);
    for (int64_t gene = 0; gene < cells.columns; ++gene) {
      genes.entries[genes.offsets[gene + 1] - 1].value *= -1;
    }
    scores_ = grid.array<float>(genes.columns * kBlockWidth);
    by_cell_ = place(std::move(cells));
    by_gene_ = place(std::move(genes));
  }

  void multiply(const float* v, float* out) const {
    multiply(by_cell_, v, scores_.data());
    multiply(by_gene_, scores_.data(), out);
  }

 private:
  struct Side {
    BackendArray<uint32_t> offsets;
    BackendArray<ThinProduct::Entry> entries;
  };

  Side place(SparseCells&& matrix) const {
    const SparseCells spent = std::move(matrix);
    return {grid_.upload(spent.offsets), grid_.upload(spent.entries)};
  }

  void multiply(const Side& side, const float* v, float* out) const {
    grid_.call(ThinProduct{side.offsets.data(), side.entries.data(), nullptr,
                           side.offsets.size() - 1, v, out});
  }

  const Grid& grid_;
  Side by_cell_, by_gene_;
  BackendArray<float> scores_;
};

// multiply(v, out) works on blocks in the back end's memory.
Matrix axes_of(const Grid& grid, int64_t columns, int64_t count,
               const std::function<void(const float*, float*)>& multiply) {
  std::vector<float> lines(columns * kBlockWidth);
  const auto v = grid.array<float>(lines.size()), out = grid.array<float>(lines.size());
  const auto times = [&](const Matrix& vectors) {
    for (int64_t i = 0; i < std::ssize(lines); ++i) {
      lines[i] = static_cast<float>(vectors(i / kBlockWidth, i % kBlockWidth));
    }
    grid.copy(v.data(), lines.data(), lines.size());
    multiply(v.data(), out.data());
    grid.copy(lines.data(), out.data(), lines.size());
    Matrix product(columns, kBlockWidth);
    for (int64_t i = 0; i < std::ssize(lines); ++i)
      product(i / kBlockWidth, i % kBlockWidth) = lines[i];
    return product;
  };
  const LanczosOptions options{.tolerance = 1e-4,
                               .width = kBlockWidth,
                               .noise = 1e-7,
                               .has_cheap_products = true,
                               .threads = grid.threads()};
  return lanczos(columns, count, times, options).vectors;
}

}  // namespace

int64_t fewest_rough_columns(int64_t count) {
  return 2 * lanczos_basis_size(count, kBlockWidth);
}

Memory sparse_axes_memory(int64_t rows, int64_t columns, int64_t entries, int64_t count) {
  const int64_t one_way = (entries + columns) * int64_t{sizeof(ThinProduct::Entry)};
  return {.host = 2 * one_way + columns * fewest_rough_columns(count) * int64_t{sizeof(double)},
          .device = 2 * one_way + (rows + columns) * kBlockWidth * int64_t{sizeof(float)}};
}

Matrix sparse_axes(const Grid& grid, SparseCells cells, std::span<const double> means,
                   int64_t count) {
  const SparseScatter scatter(grid, std::move(cells), means);
  return axes_of(grid, std::ssize(means), count,
                 [&](const float* v, float* out) { scatter.multiply(v, out); });
}

Matrix dense_axes(const Grid& grid, const float* scatter, int64_t columns, int64_t count) {
  return axes_of(grid, columns, count, [&](const float* v, float* out) {
    grid.call(
        ThinProduct{.square = scatter, .rows = static_cast<size_t>(columns), .v = v, .out = out});
  });
}

}  // namespace scpipe::pca
