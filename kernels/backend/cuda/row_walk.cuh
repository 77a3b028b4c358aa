#pragma once

#include "kernels/backend/cuda/warp.cuh"
#include "kernels/matrix/rows.hpp"

// How every matrix kernel reads: a warp takes a slot, and its lanes take consecutive entries.
namespace scpipe::cuda {

constexpr int kRowThreads = 128;

inline unsigned row_grid(const Rows& rows) {
  return divide_up<unsigned>(rows.slots, kRowThreads / kWarp);
}

__device__ inline uint32_t warp_slot() {
  return (blockIdx.x * kRowThreads + threadIdx.x) / kWarp;
}

struct Entry {
  int32_t column = -1;
  int32_t gene = 0;
  double value = 0;  // zero for a lane without an entry

  __device__ bool exists() const { return column >= 0; }
};

__device__ inline int32_t gene_at(const Block& block, uint32_t place) {
  return block.gene_type == DType::u16 ? __ldg(static_cast<const uint16_t*>(block.genes) + place)
                                       : __ldg(static_cast<const int32_t*>(block.genes) + place);
}

__device__ inline double count_at(const Block& block, uint32_t place) {
  if (block.value_type == DType::u16)
    return __ldg(static_cast<const uint16_t*>(block.values) + place);
  if (block.value_type == DType::f32) return __ldg(static_cast<const float*>(block.values) + place);
  return __ldg(static_cast<const double*>(block.values) + place);
}

__device__ inline double count_of_gene(const Block& block, uint32_t begin, uint32_t end,
                                       int32_t gene) {
  while (begin < end) {
    const uint32_t middle = begin + (end - begin) / 2;
    const int32_t found = gene_at(block, middle);
    if (found == gene) return count_at(block, middle);
    if (found < gene) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return 0;
}

// Calls use(entry) on all lanes together, in order of column, so `use` may vote and shuffle.
template <typename Use>
__device__ void walk_row(const Rows& rows, uint32_t slot, Use use) {
  const uint32_t row = rows.row_of[slot];
  const uint32_t begin = rows.block.offsets[row];
  const uint32_t end = rows.block.offsets[row + 1];
  const uint32_t length = rows.dense ? rows.columns : end - begin;
  for (uint32_t first = 0; first < length; first += kWarp) {
    const uint32_t index = first + lane_index();
    Entry entry;
    if (index < length && rows.dense) {
      entry.column = static_cast<int32_t>(index);
      entry.gene = rows.gene_of[index];
      entry.value = count_of_gene(rows.block, begin, end, entry.gene);
    } else if (index < length) {
      entry.gene = gene_at(rows.block, begin + index);
      const double count = count_at(rows.block, begin + index);
      entry.column = rows.columns == rows.genes ? entry.gene : __ldg(rows.column_of + entry.gene);
      if (entry.exists()) entry.value = count;
    }
    if (entry.exists()) {
      for (int32_t i = 0; i < rows.op_count; ++i) {
        entry.value = apply(rows.ops[i].kind, rows.ops[i], entry.value, row, entry.gene);
      }
    }
    use(entry);
  }
}

}  // namespace scpipe::cuda
