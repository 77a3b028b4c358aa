#include "kernels/backend/cpu/plain_counts.hpp"

#include "core/simd.hpp"

namespace scpipe::plain_counts {
namespace {

// A gene's count of cells rides above its sum, so that an entry is one addition.
constexpr int kCellsShift = 40;
constexpr uint32_t kMostRows = 1 << (kCellsShift - 17);

struct Row {
  Row(const Rows& rows, uint32_t slot) {
    const uint32_t* offsets = rows.block.offsets + rows.row_of[slot];
    genes = static_cast<const uint16_t*>(rows.block.genes) + offsets[0];
    counts = static_cast<const uint16_t*>(rows.block.values) + offsets[0];
    size = offsets[1] - offsets[0];
  }

  const uint16_t* genes;
  const uint16_t* counts;
  uint32_t size;
};

// A row has at most 2^16 entries below 2^16, so 32 bits hold its sum.
SCPIPE_VECTORISED CellSum sum_row(Row row, const int32_t* column_of) {
  uint32_t total = 0;
  if (column_of == nullptr) {
    for (size_t i = 0; i < row.size; ++i) total += row.counts[i];
    return {static_cast<double>(total), row.size};
  }
  uint32_t dropped = 0;
  for (size_t i = 0; i < row.size; ++i) {
    const auto if_dropped = static_cast<uint32_t>(column_of[row.genes[i]] >> 31);
    total += row.counts[i] & ~if_dropped;
    dropped -= if_dropped;
  }
  return {static_cast<double>(total), row.size - dropped};
}

}  // namespace

bool suit(const Rows& rows) {
  const bool untransformed =
      rows.op_count == 0 || (rows.op_count == 1 && rows.ops[0].kind == OpKind::positive);
  // For a few genes, the general kernels' search is quicker than any scan.
  constexpr int32_t kFewGenes = 64;
  return untransformed && rows.block.gene_type == DType::u16 &&
         rows.block.value_type == DType::u16 && rows.columns > kFewGenes &&
         rows.block.rows <= kMostRows;
}

CellSum cell_sum(const Rows& rows, uint32_t slot) {
  const Row row(rows, slot);
  const bool all_genes = rows.columns == rows.genes;
  if (rows.op_count == 0) return sum_row(row, all_genes ? nullptr : rows.column_of);
  const uint32_t nonzero = all_genes ? row.size : sum_row(row, rows.column_of).nonzero;
  return {static_cast<double>(nonzero), nonzero};
}

void gene_sums(const Rows& rows, std::span<const uint32_t> slots, std::vector<double>& out) {
  constexpr uint64_t kOneCell = uint64_t{1} << kCellsShift;
  std::vector<uint64_t> packed(rows.genes);
  for (const uint32_t slot : slots) {
    const Row row(rows, slot);
#pragma GCC unroll 4
    for (size_t i = 0; i < row.size; ++i) packed[row.genes[i]] += kOneCell + row.counts[i];
  }
  out.resize(2 * packed.size());
  for (size_t gene = 0; gene < packed.size(); ++gene) {
    out[2 * gene] = static_cast<double>(packed[gene] >> kCellsShift);
    out[2 * gene + 1] =
        rows.op_count == 0 ? static_cast<double>(packed[gene] % kOneCell) : out[2 * gene];
  }
}

}  // namespace scpipe::plain_counts
