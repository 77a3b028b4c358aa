#include "kernels/backend/cpu/unpacked_row.hpp"

#include <algorithm>

#include "core/simd.hpp"

namespace scpipe {
namespace {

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

  // After a gene filter or in a narrowed block, most rows lose nothing.
  int32_t any_dropped = 0;
  if (rows.columns < rows.genes) {
    constexpr size_t kStride = 64;
    for (size_t first = 0; first < stored && any_dropped >= 0; first += kStride) {
      const size_t last = std::min(stored, first + kStride);
      for (size_t i = first; i < last; ++i) any_dropped |= column_of[stored_genes[i]];
    }
  }
  if (any_dropped >= 0) {
    std::copy_n(stored_genes, stored, genes);
    std::copy_n(counts, stored, values);
    return stored;
  }

  size_t size = 0;
  for (size_t i = 0; i < stored; ++i) {
    genes[size] = static_cast<int32_t>(i);  // the entry's place, until the next loop
    size += column_of[stored_genes[i]] >= 0;
  }
  for (size_t i = 0; i < size; ++i) {
    values[i] = counts[genes[i]];
    genes[i] = stored_genes[genes[i]];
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

SCPIPE_VECTORISED size_t unpack_row(const Rows& rows, uint32_t row, int32_t* genes,
                                    double* values) {
  const size_t size = rows.block.gene_type == DType::u16
                          ? read_counts<uint16_t>(rows, row, genes, values)
                          : read_counts<uint32_t>(rows, row, genes, values);
  for (int32_t i = 0; i < rows.op_count; ++i) apply_to_row(rows.ops[i], row, genes, values, size);
  return size;
}

}  // namespace

void UnpackedRow::unpack(const Rows& rows, uint32_t slot) {
  genes_.resize(rows.genes + 1);
  values_.resize(rows.genes + 1);
  size_ = unpack_row(rows, rows.row_of[slot], genes_.data(), values_.data());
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
