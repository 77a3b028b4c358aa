#pragma once

#include "kernels/math/atomics.hpp"
#include "kernels/matrix/rows.hpp"

namespace scpipe {

class Lane;

// A job for Grid::call: Lane::gene_sums for 16-bit counts as they were read, into plain integers.
// Those take a quarter of the memory of fixed-point sums, and with many groups that is the cost.
// Jobs may add to the same sums side by side.
struct CountSums {
  // So many indices share a slot, and take its entries in turn.
  static constexpr uint32_t kWays = 32;

  Rows rows;                // resident
  const int32_t* group_of;  // for each row of the block
  GeneStatistics statistics;
  int64_t* sums;

  static bool suit(const Rows& rows) {
    return rows.op_count == 0 && rows.block.gene_type == DType::u16 &&
           rows.block.value_type == DType::u16;
  }

  SCPIPE_SHARED int64_t* sums_of(int32_t group) const {
    return sums + int64_t{group} * statistics.count() * rows.columns;
  }

  SCPIPE_SHARED void operator()(size_t index) const {
    const uint32_t row = rows.row_of[index / kWays];
    int64_t* own = sums_of(group_of[row]);
    const uint32_t end = rows.block.offsets[row + 1];
    for (size_t entry = rows.block.offsets[row] + index % kWays; entry < end; entry += kWays) {
      const int32_t column = rows.column_of[static_cast<const uint16_t*>(rows.block.genes)[entry]];
      if (column < 0) continue;
      const int64_t count = static_cast<const uint16_t*>(rows.block.values)[entry];
      int64_t place = column;
      if (statistics.nonzero) {
        atomic::add(own + place, 1);
        place += rows.columns;
      }
      if (statistics.sum) {
        atomic::add(own + place, count);
        place += rows.columns;
      }
      if (statistics.squares) atomic::add(own + place, count * count);
    }
  }

  void on_cpu(int threads) const;
  void on_gpu(Lane& lane) const;
};

}  // namespace scpipe
