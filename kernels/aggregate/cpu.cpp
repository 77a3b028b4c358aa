#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "kernels/aggregate/count_sums.hpp"

namespace scpipe {
namespace {

// Adds term(count) of each entry of these rows to `sums`, by way of `by_gene`, which is all zeros
// before and after and stays in the cache.
template <typename Term>
void add_rows(const Rows& rows, std::span<const uint32_t> own, Term term,
              std::span<int64_t> by_gene, std::mutex& mutex, int64_t* __restrict sums) {
  const auto* genes = static_cast<const uint16_t*>(rows.block.genes);
  const auto* counts = static_cast<const uint16_t*>(rows.block.values);
  for (const uint32_t row : own) {
    const size_t end = rows.block.offsets[row + 1];
#pragma GCC unroll 4
    for (size_t i = rows.block.offsets[row]; i < end; ++i) by_gene[genes[i]] += term(counts[i]);
  }
  std::unique_lock lock(mutex);
  for (int32_t i = 0; i < rows.columns; ++i) sums[i] += by_gene[rows.gene_of[i]];
  lock.unlock();
  std::ranges::fill(by_gene, 0);
}

}  // namespace

void CountSums::on_cpu(int /*threads*/) const {
  static std::array<std::mutex, 64> locks;  // each for the sums of every 64th group
  std::map<int32_t, std::vector<uint32_t>> rows_by_group;
  for (const uint32_t row : std::span(rows.row_of, rows.slots)) {
    rows_by_group[group_of[row]].push_back(row);
  }
  std::vector<int64_t> by_gene(rows.genes);
  for (const auto& group : rows_by_group) {
    int64_t* next = sums_of(group.first);
    const auto add = [&](auto term) {
      add_rows(rows, group.second, term, by_gene, locks[group.first % locks.size()], next);
      next += rows.columns;
    };
    if (statistics.nonzero) add([](int64_t /*count*/) { return 1; });
    if (statistics.sum) add([](int64_t count) { return count; });
    if (statistics.squares) add([](int64_t count) { return count * count; });
  }
}

}  // namespace scpipe
