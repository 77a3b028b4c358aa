#pragma once

#include <limits>
#include <span>
#include <vector>

#include "kernels/backend/cpu/unpacked_row.hpp"

namespace scpipe {

// Reads dense rows as sparse ones plus a background of low rank, so that the work follows the
// stored counts. After regress_out and scale, a row's zeros are a weighted sum of a few terms, each
// with a number for every column, and then perhaps clipped.
//
// Rows that are sparse already, or whose operations don't allow this, have no term and are read as
// they are. The view and the block's kept rows alone decide.
class SplitRows {
 public:
  struct Factor {
    size_t term = 0;
    double weight = 0;
  };

  // It unpacks into `row`.
  SplitRows(const Rows& rows, UnpackedRow& row);

  size_t terms() const { return terms_.size(); }
  std::span<const double> term(size_t index) const { return terms_[index]; }

  // The row as the view shows it.
  void unpack_whole(uint32_t slot);
  // The row less its background, which is the sum of the terms that are returned.
  std::span<const Factor> unpack_rest(uint32_t slot);

 private:
  // An operation that gives each row a factor: its own weight, or the term of its own group.
  struct Source {
    const double* by_cell = nullptr;
    size_t first_term = 0;
    std::vector<double> groups;  // those of these rows, ascending; empty for a weight
  };

  bool find_terms();
  void add_term(const double* by_gene);
  // Unpacks the stored entries, and sets factors_.
  void start_row(uint32_t slot);
  // Sets line_ to the background, and `row_` to the whole row.
  void fill_row();

  Rows rows_;  // sparse if there are terms
  UnpackedRow& row_;
  std::vector<std::vector<double>> terms_;
  std::vector<double> largest_;  // each term's largest size
  std::vector<Source> sources_;
  double low_ = -std::numeric_limits<double>::infinity();
  double high_ = std::numeric_limits<double>::infinity();
  std::vector<Factor> factors_;
  std::vector<double> line_, whole_;
};

// to += factor * from
void add_multiple(double factor, std::span<const double> from, double* to);

}  // namespace scpipe
