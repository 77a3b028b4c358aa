#pragma once

#include <span>
#include <vector>

#include "kernels/matrix/rows.hpp"

namespace scpipe {

// To some counts of a row, which are of these genes.
void apply_operations(const Rows& rows, uint32_t row, const int32_t* genes,
                      std::span<double> values);

// One row's entries as a view shows them. It fits the first-level cache, so each operation and each
// kernel is a short loop of its own that the compiler can vectorise.
class UnpackedRow {
 public:
  void unpack(const Rows& rows, uint32_t slot);
  // After unpack(): replaces the entries.
  void assign(const int32_t* genes, std::span<const double> values);
  void drop_zeros();
  // Appends the entries that aren't zero.
  void append_to(const int32_t* column_of, std::vector<int32_t>& columns,
                 std::vector<double>& values) const;

  size_t size() const { return size_; }
  // As numbered in var, ascending.
  const int32_t* genes() const { return genes_.data(); }
  // Zero only where an operation made it so.
  double* values() { return values_.data(); }

 private:
  std::vector<int32_t> genes_;
  std::vector<double> values_;
  size_t size_ = 0;
};

}  // namespace scpipe
