#pragma once

#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/block.hpp"
#include "core/buffer.hpp"

namespace scpipe {

// A row that no kernel may read. Whoever knows the file and the cell's name reports it.
class BadRow : public std::runtime_error {
 public:
  BadRow(int64_t row, const std::string& fault) : std::runtime_error(fault), row_(row) {}
  int64_t row() const { return row_; }  // counted from the block's first

 private:
  int64_t row_;
};

// What a block's values look like, for telling counts from data that was transformed already.
struct ValueTraits {
  bool fractional = false;
  bool negative = false;
  double largest = 0;
};

// Checks and packs rows as a reader decodes them. Rows may have any number types, stored zeros, and
// genes in any order or repeated, which add up. A gene out of range, NaN or infinity is a BadRow.
class BlockBuilder {
 public:
  // `row` is counted from the block's first. A dense row comes without genes.
  using Bypass = std::function<void(int64_t row, const TypedSpan* genes, TypedSpan values)>;

  struct Shape {
    int64_t rows = 0;
    int64_t expected_entries = 0;  // an estimate will do
    int64_t source_genes = 0;
    int64_t genes = 0;
    // For each source gene its gene in the block, or -1 to leave it out. Empty: the same number.
    std::span<const int32_t> gene_map;
    // For each row whether it is needed; the others are left empty. Empty: all are.
    std::span<const uint8_t> wanted;
    // For a matrix that is only copied: it gets the wanted rows unchecked, and the block stays
    // empty.
    const Bypass* bypass = nullptr;
  };

  explicit BlockBuilder(std::pmr::memory_resource* memory = host_memory());

  // The spans of `shape` must last until finish().
  void begin(const Shape& shape);

  // A reader calls one of these three for each row, in order.
  void add_row(TypedSpan genes, TypedSpan values);
  void add_dense_row(TypedSpan values);
  void add_empty_row();
  // Lets a reader skip decoding. Counted from the block's first row.
  bool wants(int64_t row) const { return shape_.wanted.empty() || shape_.wanted[row] != 0; }
  // Whether a reader must give the entries of a row in their stored order.
  bool needs_stored_order() const { return shape_.bypass != nullptr; }

  // Valid until the next begin().
  Block finish();
  const ValueTraits& traits() const { return traits_; }

 private:
  bool bypassed(const TypedSpan* genes, TypedSpan values) const;
  void reserve(size_t more_entries);
  bool add_clean_counts(TypedSpan genes, TypedSpan values);
  void add_loose_entries();
  void sort_loose_entries();
  void widen_values(DType type);

  Shape shape_;
  Block block_;
  ValueTraits traits_;
  Buffer offsets_, genes_, values_;
  // One row on its way through the general path.
  std::vector<int64_t> loose_genes_;
  std::vector<double> loose_values_;
  // For sorting a row without comparisons: a sum and a bit for each gene, all zero between rows.
  std::vector<double> sums_;
  std::vector<uint64_t> seen_;
};

}  // namespace scpipe
