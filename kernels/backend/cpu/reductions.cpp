// Sums along rows and along columns.
#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "core/simd.hpp"
#include "kernels/backend/cpu/cpu_lane.hpp"
#include "kernels/backend/cpu/plain_counts.hpp"
#include "kernels/backend/cpu/split_rows.hpp"

namespace scpipe {
namespace {

SCPIPE_VECTORISED CellSum sum_row(const double* values, size_t size) {
  constexpr size_t kChains = 16;  // independent sums, in the same order on every vector unit
  std::array<double, kChains> chains{};
  size_t first = 0;
  for (; first + kChains <= size; first += kChains) {
    for (size_t i = 0; i < kChains; ++i) chains[i] += values[first + i];
  }
  for (size_t i = 0; first + i < size; ++i) chains[i] += values[first + i];
  uint64_t nonzero = 0;
  for (size_t i = 0; i < size; ++i) nonzero += values[i] != 0 ? 1 : 0;
  return {std::accumulate(chains.begin(), chains.end(), 0.0), static_cast<uint32_t>(nonzero)};
}

// `sums` has the statistics of a gene side by side, so that an entry touches one cache line.
template <bool kNonzero, bool kSum, bool kSquares>
void add_row(UnpackedRow& row, double* __restrict sums) {
  constexpr int kCount = int{kNonzero} + int{kSum} + int{kSquares};
  const int32_t* __restrict genes = row.genes();
  const double* __restrict values = row.values();
  for (size_t i = 0, size = row.size(); i < size; ++i) {
    double* next = sums + static_cast<size_t>(genes[i]) * kCount;
    const double value = values[i];
    if constexpr (kNonzero) *next++ += value != 0 ? 1 : 0;
    if constexpr (kSum) *next++ += value;
    if constexpr (kSquares) *next += value * value;
  }
}

constexpr ptrdiff_t kFewRows = 4;

// Straight into the shared sums, from `first` on.
void add_entries(UnpackedRow& row, const Rows& rows, GeneStatistics statistics, SumAdder& adder,
                 fixed_point::Sums sums, size_t first) {
  std::vector<int32_t> columns;
  std::vector<double> values;
  row.append_to(rows.column_of, columns, values);
  const auto add = [&](std::span<const double> terms) {
    adder.add_at(columns, terms, sums, std::exchange(first, first + rows.columns));
  };
  if (statistics.nonzero) add(std::vector<double>(values.size(), 1));
  if (statistics.sum) add(values);
  for (double& value : values) value *= value;
  if (statistics.squares) add(values);
}

auto row_adder(GeneStatistics statistics) {
  constexpr std::array kAdders{add_row<true, false, false>, add_row<false, true, false>,
                               add_row<true, true, false>,  add_row<false, false, true>,
                               add_row<true, false, true>,  add_row<false, true, true>,
                               add_row<true, true, true>};
  return kAdders.at((statistics.nonzero ? 1 : 0) + (statistics.sum ? 2 : 0) +
                    (statistics.squares ? 4 : 0) - 1);
}

}  // namespace

std::span<const CellSum> CpuLane::cell_sums(const Rows& rows) {
  cell_sums_.resize(rows.slots);
  const bool plain = plain_counts::suit(rows);
  for (uint32_t slot = 0; slot < rows.slots; ++slot) {
    if (!plain) row_.unpack(rows, slot);
    cell_sums_[slot] =
        plain ? plain_counts::cell_sum(rows, slot) : sum_row(row_.values(), row_.size());
  }
  return cell_sums_;
}

std::span<const double> CpuLane::top_sums(const Rows& rows, std::span<const int32_t> tops) {
  doubles_.resize(rows.slots * tops.size());
  for (uint32_t slot = 0; slot < rows.slots; ++slot) {
    row_.unpack(rows, slot);
    double* values = row_.values();
    size_t ranked = row_.size();  // the entries before this are the largest
    for (size_t i = tops.size(); i-- > 0;) {
      const size_t top = std::min<size_t>(tops[i], row_.size());
      if (top > ranked) ranked = row_.size();
      std::nth_element(values, values + top, values + ranked, std::greater());
      ranked = top;
      doubles_[slot * tops.size() + i] = sum_row(values, top).total;
    }
  }
  return doubles_;
}

void CpuLane::gene_sums(const Rows& rows, const int32_t* group_of, GeneStatistics statistics,
                        fixed_point::Sums sums) {
  const auto group = [&](uint32_t slot) {
    return group_of == nullptr ? 0 : group_of[rows.row_of[slot]];
  };
  places_.resize(rows.slots);
  std::iota(places_.begin(), places_.end(), 0);
  std::ranges::stable_sort(places_, [&](uint32_t a, uint32_t b) { return group(a) < group(b); });

  const size_t count = statistics.count();
  const bool plain = !statistics.squares && plain_counts::suit(rows);
  const bool tabled =
      !plain && !statistics.nonzero && statistics.sum && plain_counts::suit_tables(rows);
  // How doubles_ holds a gene's statistics, and how many before those that are wanted.
  const size_t stride = plain || tabled ? 2 : count;
  const size_t skipped = plain && !statistics.nonzero ? 1 : 0;
  const auto add = row_adder(statistics);
  SplitRows split(rows, row_);
  std::vector<double> terms(rows.columns);
  for (auto first = places_.begin(), last = first; first != places_.end(); first = last) {
    const int32_t current = group(*first);
    last =
        std::find_if(first, places_.end(), [&](uint32_t slot) { return group(slot) != current; });
    // The tables by gene cost more to clear and add than a few rows do entry by entry.
    if (last - first <= kFewRows) {
      for (const uint32_t slot : std::span(first, last)) {
        split.unpack_whole(slot);
        add_entries(row_, rows, statistics, adder_, sums, current * count * rows.columns);
      }
      continue;
    }
    if (plain) {
      plain_counts::gene_sums(rows, {first, last}, doubles_);
    } else if (tabled) {
      plain_counts::gene_moments(rows, {first, last}, doubles_);
    } else {
      doubles_.assign(rows.genes * count, 0);
      for (const uint32_t slot : std::span(first, last)) {
        split.unpack_whole(slot);
        add(row_, doubles_.data());
      }
    }
    for (size_t statistic = 0; statistic < count; ++statistic) {
      for (int32_t column = 0; column < rows.columns; ++column) {
        terms[column] = doubles_[rows.gene_of[column] * stride + skipped + statistic];
      }
      adder_.add(terms, sums, (current * count + statistic) * rows.columns);
    }
  }
}

}  // namespace scpipe
