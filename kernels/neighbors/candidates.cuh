#pragma once

#include "kernels/backend/cuda/warp.cuh"
#include "kernels/backend/team.hpp"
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
#pragma unroll 4
  for (int first = 0; first < space.dims; first += kParts) {
    const int dim = min(first, space.dims - kParts) + part;
    const float own = __ldg(row + max(dim, 0));
#pragma unroll
    for (int i = 0; i < kParts; ++i) {
      const float difference = own - __ldg(others[i] + max(dim, 0));
      sums[i] += dim < first ? 0 : __fmul_rn(difference, difference);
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

constexpr int kBinsOfALane = 8;
constexpr int kBins = kBinsOfALane * kWarp;

// A key that just k of these distinct ones don't exceed, by bisection.
__device__ inline uint64_t bisect(const uint64_t* keys, uint32_t count, uint32_t k) {
  for (uint64_t low = 0, high = UINT64_MAX - 1;;) {
    const uint64_t middle = low + (high - low) / 2;
    uint32_t within = 0;
    for (uint32_t i = lane_index(); i < count; i += kWarp) within += keys[i] <= middle ? 1 : 0;
    within = warp_sum(within);
    if (within == k) return middle;
    if (within < k) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
}

// The same in two passes. A histogram of the distances finds the k-th key's bin, whose few keys are
// then compared with each other.
__device__ inline uint64_t find_cut(const uint64_t* keys, uint32_t count, uint32_t k,
                                    float farthest) {
  __shared__ uint32_t histograms[kSearchWarps][kBins];
  __shared__ uint64_t ties[kSearchWarps][kWarp];
  uint32_t* sizes = histograms[threadIdx.x / kWarp];
  uint64_t* tied = ties[threadIdx.x / kWarp];
  const float scale = (kBins - 1) / fmaxf(farthest, 1e-30F);
  const auto bin_of = [=](uint64_t key) {
    return __float2int_rz(neighbors::square_of(key) * scale);
  };
  for (int bin = lane_index(); bin < kBins; bin += kWarp) sizes[bin] = 0;
  __syncwarp();
#pragma unroll 8
  for (uint32_t i = lane_index(); i < count; i += kWarp) atomicAdd(sizes + bin_of(keys[i]), 1);
  __syncwarp();

  const uint32_t* own = sizes + lane_index() * kBinsOfALane;
  uint32_t in_own = 0, all = 0;
  for (int i = 0; i < kBinsOfALane; ++i) in_own += own[i];
  uint32_t before = team::sum_up_to(in_own, lane_index(), all) - in_own;
  const int holder = 31 - __clz(static_cast<int>(__ballot_sync(kAllLanes, before < k)));
  int bin = 0;
  for (; bin + 1 < kBinsOfALane && before + own[bin] < k; ++bin) before += own[bin];
  bin = holder * kBinsOfALane + __shfl_sync(kAllLanes, bin, holder);
  before = __shfl_sync(kAllLanes, before, holder);
  const uint32_t in_bin = sizes[bin];
  __syncwarp();
  if (in_bin > kWarp) return bisect(keys, count, k);

#pragma unroll 8
  for (uint32_t i = lane_index(); i < count; i += kWarp) {
    const uint64_t key = keys[i];
    if (bin_of(key) == bin) tied[atomicSub(sizes + bin, 1) - 1] = key;
  }
  __syncwarp();
  const uint64_t key = lane_index() < static_cast<int>(in_bin) ? tied[lane_index()] : UINT64_MAX;
  for (uint32_t i = 0; i < in_bin; ++i) before += tied[i] < key ? 1 : 0;
  return __shfl_sync(kAllLanes, key,
                     __ffs(static_cast<int>(__ballot_sync(kAllLanes, before + 1 == k))) - 1);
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
  // Each load is started a turn or two before it is needed.
  const auto slot_at = [&](uint32_t first) { return keys[min(first + lane_index(), count - 1)]; };
  uint64_t slot = slot_at(measured + kWarp);
  uint32_t next_position = __ldg(panels.positions + slot_at(measured));
  for (uint32_t first = measured; first < count; first += kWarp) {
    const uint32_t position = next_position;
    if (first + kWarp < count) next_position = __ldg(panels.positions + slot);
    if (first + 2 * kWarp < count) slot = slot_at(first + 2 * kWarp);
    const float square = measure(panels.space, row, position);
    if (first + lane_index() < count)
      keys[first + lane_index()] = neighbors::key_of(square, position);
    farthest = fmaxf(farthest, square);
  }
  __syncwarp();
  const uint64_t cut = find_cut(keys, count, queries.k, warp_reduce(farthest, larger));
  float worst = 0;
  constexpr uint32_t kAtOnce = 4;
  for (uint32_t first = 0, kept = 0; first < count; first += kAtOnce * kWarp) {
    uint64_t loaded[kAtOnce];
#pragma unroll
    for (uint32_t i = 0; i < kAtOnce; ++i) {
      const uint32_t place = first + i * kWarp + lane_index();
      loaded[i] = place < count ? keys[place] : UINT64_MAX;
    }
    __syncwarp();
#pragma unroll
    for (const uint64_t key : loaded) {
      const unsigned votes = __ballot_sync(kAllLanes, key <= cut);
      if (key <= cut) {
        keys[kept + __popc(votes & ((1U << lane_index()) - 1))] = key;
        worst = fmaxf(worst, neighbors::square_of(key));
      }
      kept += __popc(votes);
    }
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
