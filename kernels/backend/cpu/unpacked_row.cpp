#include "kernels/backend/cpu/unpacked_row.hpp"

#include <algorithm>
#include <bit>

#include "core/simd.hpp"

namespace scpipe {
namespace {

// Bit i tells whether the i-th of up to 64 genes is shown.
template <typename Gene>
uint64_t bits_of_shown(const uint8_t* is_shown, const Gene* genes, size_t count) {
  uint64_t bits = 0;
  for (; count % 8 != 0; --count) bits = 2 * bits + is_shown[genes[count - 1]];
  for (; count > 0; count -= 8) {
    uint64_t eight = 0;
#pragma GCC unroll 8
    for (size_t i = 1; i <= 8; ++i) eight = 2 * eight + is_shown[genes[count - i]];
    bits = bits << 8 | eight;
  }
  return bits;
}

template <typename Gene, typename Value>
size_t read_counts(const Rows& rows, uint32_t row, int32_t* __restrict genes,
                   double* __restrict values) {
  const uint32_t begin = rows.block.offsets[row];
  const size_t stored = rows.block.offsets[row + 1] - begin;
  const Gene* __restrict stored_genes = static_cast<const Gene*>(rows.block.genes) + begin;
  const Value* __restrict counts = static_cast<const Value*>(rows.block.values) + begin;
  const int32_t* __restrict column_of = rows.column_of;

  if (rows.dense) {
    std::copy_n(rows.gene_of, rows.columns, genes);
    std::fill_n(values, rows.columns, 0.0);
    for (size_t i = 0; i < stored; ++i) {
      if (const int32_t column = column_of[stored_genes[i]]; column >= 0)
        values[column] = counts[i];
    }
    return rows.columns;
  }

  // A few genes, such as the mitochondrial ones, are quicker to look up than to come across.
  constexpr size_t kSearchCost = 32;
  if (rows.columns * kSearchCost < stored) {
    size_t size = 0;
    const Gene* next = stored_genes;
    for (int32_t column = 0; column < rows.columns; ++column) {
      const auto gene = static_cast<Gene>(rows.gene_of[column]);
      next = std::lower_bound(next, stored_genes + stored, gene);
      if (next == stored_genes + stored || *next != gene) continue;
      genes[size] = gene;
      values[size++] = counts[next - stored_genes];
    }
    return size;
  }

  if (rows.columns == rows.genes) {
    std::copy_n(stored_genes, stored, genes);
    std::copy_n(counts, stored, values);
    return stored;
  }
  // After a gene filter or in a narrowed block, most runs lose nothing.
  constexpr size_t kRun = 64;
  size_t size = 0;
  for (size_t first = 0; first < stored; first += kRun) {
    const size_t length = std::min(kRun, stored - first);
    uint64_t shown = bits_of_shown(rows.is_shown, stored_genes + first, length);
    if (shown == UINT64_MAX >> (kRun - length)) {
      std::copy_n(stored_genes + first, length, genes + size);
      std::copy_n(counts + first, length, values + size);
      size += length;
      continue;
    }
    for (; shown != 0; shown &= shown - 1) {
      const size_t place = first + std::countr_zero(shown);
      genes[size] = stored_genes[place];
      values[size++] = counts[place];
    }
  }
  return size;
}

template <typename Gene>
size_t read_counts(const Rows& rows, uint32_t row, int32_t* genes, double* values) {
  switch (rows.block.value_type) {
    case DType::u16:
      return read_counts<Gene, uint16_t>(rows, row, genes, values);
    case DType::f32:
      return read_counts<Gene, float>(rows, row, genes, values);
    default:
      return read_counts<Gene, double>(rows, row, genes, values);
  }
}

// Finds the operation among kKind and the kinds after it, and runs a loop made for it alone.
template <OpKind kKind = OpKind{}>
void apply_to_row(const ElementOp op, uint32_t row, const int32_t* __restrict genes,
                  double* __restrict values, size_t size) {
  if (op.kind == kKind) {
    for (size_t i = 0; i < size; ++i) values[i] = apply(kKind, op, values[i], row, genes[i]);
  } else if constexpr (kKind != kLastOpKind) {
    apply_to_row<static_cast<OpKind>(static_cast<int>(kKind) + 1)>(op, row, genes, values, size);
  }
}

SCPIPE_VECTORISED size_t read_row(const Rows& rows, uint32_t row, int32_t* genes, double* values) {
  return rows.block.gene_type == DType::u16 ? read_counts<uint16_t>(rows, row, genes, values)
                                            : read_counts<uint32_t>(rows, row, genes, values);
}

}  // namespace

SCPIPE_VECTORISED void apply_operations(const Rows& rows, uint32_t row, const int32_t* genes,
                                        std::span<double> values) {
  for (int32_t i = 0; i < rows.op_count; ++i)
    apply_to_row(rows.ops[i], row, genes, values.data(), values.size());
}

void UnpackedRow::unpack(const Rows& rows, uint32_t slot) {
  genes_.resize(rows.genes + 1);
  values_.resize(rows.genes + 1);
  size_ = read_row(rows, rows.row_of[slot], genes_.data(), values_.data());
  apply_operations(rows, rows.row_of[slot], genes_.data(), std::span(values_).first(size_));
}

void UnpackedRow::assign(const int32_t* genes, std::span<const double> values) {
  size_ = values.size();
  std::copy_n(genes, size_, genes_.begin());
  std::copy(values.begin(), values.end(), values_.begin());
}

void UnpackedRow::drop_zeros() {
  size_t size = 0;
  for (size_t i = 0; i < size_; ++i) {
    genes_[size] = genes_[i];
    values_[size] = values_[i];
    size += values_[size] != 0 ? 1 : 0;
  }
  size_ = size;
}

void UnpackedRow::append_to(const int32_t* column_of, std::vector<int32_t>& columns,
                            std::vector<double>& values) const {
  size_t size = columns.size();
  columns.resize(size + size_);
  values.resize(size + size_);
  for (size_t i = 0; i < size_; ++i) {
    columns[size] = column_of[genes_[i]];
    values[size] = values_[i];
    size += values_[i] != 0 ? 1 : 0;
  }
  columns.resize(size);
  values.resize(size);
}

}  // namespace scpipe
