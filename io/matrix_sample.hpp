#pragma once

#include <optional>
#include <vector>

#include "io/shard.hpp"

namespace scpipe {

// In ReadOptions::matrix, stands for whichever matrix an h5ad file has.
constexpr const char* kAnyMatrix = "*";

// A MatrixSource that can be read from any row, and whose header gives its number of values.
class IndexedMatrix {
 public:
  virtual ~IndexedMatrix() = default;
  virtual int64_t stored_values() const = 0;
};

// How many values the matrix stores, or about that.
int64_t stored_values(MatrixSource& source, int64_t rows);

inline bool can_seek(const MatrixSource& source) {
  return source.is_dense() || dynamic_cast<const IndexedMatrix*>(&source) != nullptr;
}

// What a bounded part of a matrix holds.
struct MatrixSample {
  struct Cell {
    int64_t genes = 0;
    double total = 0;
    double marked_total = 0;
  };

  void note(double value);

  std::optional<int64_t> stored_values;  // of the whole matrix, where the header says
  bool is_whole = false;
  int64_t nonzeros = 0;  // that were seen, as is all below
  ValueTraits traits;
  bool has_non_finite = false;
  // Whole cells. None where the file is stored by genes and was not read to its end.
  std::vector<Cell> cells;
  std::vector<int32_t> cells_of_gene;
};

// Reads about `budget` values, or a million if the file can only be scanned, and writes no scratch.
// `marked` has a byte for each gene. A damaged row is a UserError that names `path`.
MatrixSample sample_matrix(MatrixSource& source, int64_t rows, const Mask& marked, int64_t budget,
                           const std::filesystem::path& path);

// Up to `runs` ranges, spread evenly over `rows`, with about `wanted` rows between them.
std::vector<Range> spread_rows(int64_t rows, int64_t wanted, int64_t runs);

}  // namespace scpipe
