#include "kernels/backend/cpu/plain_counts.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/simd.hpp"
#include "kernels/backend/cpu/unpacked_row.hpp"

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
SCPIPE_VECTORISED CellSum sum_row(Row row, const uint8_t* is_shown) {
  uint32_t total = 0;
  for (size_t i = 0; i < row.size; ++i) total += row.counts[i];
  uint32_t size = row.size;
  // After a gene filter, few of them hold a gene that is gone.
  constexpr size_t kRun = 32;
  for (size_t first = 0; is_shown != nullptr && first < row.size; first += kRun) {
    uint8_t all_shown = first + kRun <= row.size ? 1 : 0;
    if (all_shown != 0) {
#pragma GCC unroll 32
      for (size_t i = first; i < first + kRun; ++i) all_shown &= is_shown[row.genes[i]];
    }
    for (size_t i = first; all_shown == 0 && i < std::min<size_t>(first + kRun, row.size); ++i) {
      const uint32_t is_gone = is_shown[row.genes[i]] ^ 1;
      total -= is_gone * row.counts[i];
      size -= is_gone;
    }
  }
  return {static_cast<double>(total), size};
}

// For a few genes, the general kernels' search is quicker than any scan.
bool are_short_counts(const Rows& rows) {
  constexpr int32_t kFewGenes = 64;
  return rows.block.gene_type == DType::u16 && rows.block.value_type == DType::u16 &&
         rows.columns > kFewGenes && rows.block.rows <= kMostRows;
}

}  // namespace

bool suit(const Rows& rows) {
  const bool untransformed =
      rows.op_count == 0 || (rows.op_count == 1 && rows.ops[0].kind == OpKind::positive);
  return untransformed && are_short_counts(rows);
}

bool suit_tables(const Rows& rows) {
  const auto is_by_gene = [](const ElementOp& op) { return op.by_gene != nullptr; };
  return are_short_counts(rows) && !rows.dense && 2 * rows.columns > rows.genes &&
         std::none_of(rows.ops, rows.ops + rows.op_count, is_by_gene);
}

void gene_moments(const Rows& rows, std::span<const uint32_t> slots, std::vector<double>& out) {
  using Pair = double __attribute__((vector_size(16), aligned(8), may_alias));
  constexpr size_t kTabled = 64;
  const std::array<int32_t, kTabled> any_genes{};
  out.assign(size_t{2} * rows.genes, 0);
  auto* sums = reinterpret_cast<Pair*>(out.data());
  for (const uint32_t slot : slots) {
    std::array<double, kTabled> values;
    std::iota(values.begin(), values.end(), 0);
    apply_operations(rows, rows.row_of[slot], any_genes.data(), values);
    Pair terms[kTabled];  // std::array would drop the vector attribute
    for (size_t i = 0; i < kTabled; ++i) terms[i] = Pair{values[i], values[i] * values[i]};
    const Row row(rows, slot);
#pragma GCC unroll 4
    for (size_t i = 0; i < row.size; ++i) {
      if (row.counts[i] < kTabled) [[likely]] {
        sums[row.genes[i]] += terms[row.counts[i]];
        continue;
      }
      double value = row.counts[i];
      apply_operations(rows, rows.row_of[slot], any_genes.data(), {&value, 1});
      sums[row.genes[i]] += Pair{value, value * value};
    }
  }
}

CellSum cell_sum(const Rows& rows, uint32_t slot) {
  const Row row(rows, slot);
  const bool all_genes = rows.columns == rows.genes;
  if (rows.op_count == 0) return sum_row(row, all_genes ? nullptr : rows.is_shown);
  const uint32_t nonzero = all_genes ? row.size : sum_row(row, rows.is_shown).nonzero;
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
