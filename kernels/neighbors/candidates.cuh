#pragma once

#include "kernels/backend/cuda/warp.cuh"
#include "kernels/neighbors/tiles.hpp"

// A warp measures one query's candidates, and keeps the nearest.
namespace scpipe::cuda {

constexpr unsigned kSearchThreads = 128;
constexpr unsigned kSearchWarps = kSearchThreads / kWarp;

// As squared_distance(), from `row` to each lane's point. Eight lanes read a row together.
__device__ inline float measure(const neighbors::Space& space, const float* row,
                                uint32_t position) {
  constexpr int kParts = neighbors::kPartialSums;
  const int part = lane_index() % kParts;
  const float* others[kParts];
  float sums[kParts] = {};
#pragma unroll
  for (int i = 0; i < kParts; ++i)
    others[i] = space.row(__shfl_sync(kAllLanes, position, i, kParts));
#pragma unroll 2
  for (int first = 0; first < space.dims; first += kParts) {
    const int dim = min(first, space.dims - kParts) + part;
    if (dim < first) continue;
    const float own = __ldg(row + dim);
#pragma unroll
    for (int i = 0; i < kParts; ++i) {
      const float difference = own - __ldg(others[i] + dim);
      sums[i] += __fmul_rn(difference, difference);
    }
  }
  // Each step halves the sums that a lane looks after, until it has its own point's.
#pragma unroll
  for (int half = kParts / 2; half > 0; half /= 2) {
    const bool upper = (part & half) != 0;
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const float given = __shfl_xor_sync(kAllLanes, upper ? sums[i] : sums[i + half], half);
      sums[i] = (upper ? sums[i + half] : sums[i]) + given;
    }
  }
  return sums[0];
}

// A key that just k of these distinct ones don't exceed, by bisection.
__device__ inline uint64_t find_cut(const uint64_t* keys, uint32_t count, uint32_t k, uint64_t low,
                                    uint64_t high) {
  const uint64_t first = lane_index() < static_cast<int>(count) ? keys[lane_index()] : UINT64_MAX;
  while (true) {
    const uint64_t middle = low + (high - low) / 2;
    uint32_t within = __popc(__ballot_sync(kAllLanes, first <= middle));
    if (count > kWarp) {
      uint32_t own = 0;
#pragma unroll 4
      for (uint32_t i = kWarp + lane_index(); i < count; i += kWarp)
        own += keys[i] <= middle ? 1 : 0;
      within += warp_sum(own);
    }
    if (within == k) return middle;
    if (within < k) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
}

// As neighbors::keep_nearest(). Returns the new worst.
__device__ __noinline__ float cut_to_nearest(const neighbors::Panels& panels,
                                             const neighbors::Queries& queries, size_t query,
                                             uint32_t count) {
  const auto larger = [](auto a, auto b) { return a > b ? a : b; };
  uint64_t* keys = queries.best(query);
  const float* row = queries.row(query, panels.space.dims);
  const uint32_t measured = queries.measured(query);
  float farthest = measured > 0 ? queries.worst[query] : 0;
  for (uint32_t first = measured; first < count; first += kWarp) {
    const uint32_t own = first + lane_index();
    const uint32_t position = __ldg(panels.positions + keys[min(own, count - 1)]);
    const float square = measure(panels.space, row, position);
    if (own < count) keys[own] = neighbors::key_of(square, position);
    farthest = fmaxf(farthest, square);
  }
  __syncwarp();
  const uint64_t cut = find_cut(keys, count, queries.k, 0,
                                neighbors::key_of(warp_reduce(farthest, larger), UINT32_MAX));
  float worst = 0;
  for (uint32_t first = 0, kept = 0; first < count; first += kWarp) {
    const uint64_t key = first + lane_index() < count ? keys[first + lane_index()] : UINT64_MAX;
    const unsigned votes = __ballot_sync(kAllLanes, key <= cut);
    if (key <= cut) {
      keys[kept + __popc(votes & ((1U << lane_index()) - 1))] = key;
      worst = fmaxf(worst, neighbors::square_of(key));
    }
    kept += __popc(votes);
  }
  worst = warp_reduce(worst, larger);
  if (lane_index() == 0) queries.worst[query] = worst;
  __syncwarp();
  return worst;
}

// A key's place is the number of those below it. The sorted keys pass through the spare room.
__global__ void __launch_bounds__(kSearchThreads)
    finish_queries(const __grid_constant__ neighbors::FinishQueries job) {
  const size_t query = size_t{blockIdx.x} * kSearchWarps + threadIdx.x / kWarp;
  if (query >= job.count) return;
  const uint32_t count = job.queries.counts[query];
  if (count > job.queries.measured(query)) cut_to_nearest(job.panels, job.queries, query, count);
  if (!job.sorts) return;
  uint64_t* keys = job.queries.best(query);
  const int32_t k = job.queries.k;
  for (int32_t i = lane_index(); i < k; i += kWarp) {
    const uint64_t key = keys[i];
    int32_t place = 0;
    for (int32_t other = 0; other < k; ++other) place += keys[other] < key ? 1 : 0;
    keys[k + place] = key;
  }
  __syncwarp();
  for (int32_t i = lane_index(); i < k; i += kWarp) keys[i] = keys[k + i];
}

}  // namespace scpipe::cuda
