#pragma once

#include "kernels/neighbors/tiles.hpp"

// The screen of kernels/neighbors/tiles.hpp. A block takes a tile, and meets 128 points at a time;
// each thread has 8 queries by 8 points in registers. Pairs that pass are marked in shared memory,
// and then one thread for each query measures them, so heaps need no locks.
namespace scpipe::cuda {

constexpr unsigned kTileThreads = 256;
constexpr unsigned kStepPanels = 4;
constexpr unsigned kStepPoints = kStepPanels * neighbors::kPanelWidth;
// A thread has four neighbouring queries, or points, in each half of the 128.
constexpr unsigned kHalfSide = 64;
// So many dimensions are in shared memory at a time. Queries that fit are loaded only once.
constexpr int kPointDims = 20;
constexpr int kQueryDims = 3 * kPointDims;
static_assert(neighbors::kTileQueries == 2 * kHalfSide && kStepPoints == 2 * kHalfSide);

struct TileMemory {
  float4 factors[kQueryDims][neighbors::kTileQueries / 4];
  float4 points[kPointDims][kStepPoints / 4];
  float bars[neighbors::kTileQueries];
  unsigned passed[kStepPanels][neighbors::kTileQueries];  // a bit for each slot of the panel
};

// Which of the 128 is the i-th of a thread's eight.
__device__ inline unsigned own_place(unsigned thread, unsigned i) {
  return i / 4 * kHalfSide + thread * 4 + i % 4;
}

__device__ inline void unpack(float4 low, float4 high, float (&to)[8]) {
  to[0] = low.x, to[1] = low.y, to[2] = low.z, to[3] = low.w;
  to[4] = high.x, to[5] = high.y, to[6] = high.z, to[7] = high.w;
}

// Points 4 `four` to 4 `four` + 3 of the step at panel `first`, in one row of their panel.
__device__ inline float4 load_four(const neighbors::Panels& panels, const neighbors::Tile& tile,
                                   uint32_t first, unsigned four, int row, float absent) {
  constexpr unsigned kFours = neighbors::kPanelWidth / 4;
  const uint32_t panel = first + four / kFours;
  if (panel >= tile.panels) return make_float4(absent, absent, absent, absent);
  const auto* rows = reinterpret_cast<const float4*>(panels.panel(tile.first_panel + panel));
  return rows[static_cast<size_t>(row) * kFours + four % kFours];
}

__device__ inline void load_factors(const neighbors::SearchTiles& job, const neighbors::Tile& tile,
                                    int first_dim, TileMemory& shared) {
  constexpr int kDimsAtOnce = kTileThreads / neighbors::kTileQueries;
  const unsigned place = threadIdx.x % neighbors::kTileQueries;
  const float* row =
      place < tile.queries ? job.queries.row(job.query(tile, place), job.panels.dims) : nullptr;
  for (auto i = static_cast<int>(threadIdx.x / neighbors::kTileQueries);
       i < kQueryDims && first_dim + i < job.panels.dims; i += kDimsAtOnce) {
    const int dim = first_dim + i;
    reinterpret_cast<float*>(shared.factors[i])[place] =
        row == nullptr ? 0 : neighbors::score_factor(row[dim], job.panels.centre[dim]);
  }
}

// Scores the step at panel `first`, and marks the pairs that pass. Returns whether this thread
// marked any.
__device__ inline bool screen(const neighbors::SearchTiles& job, const neighbors::Tile& tile,
                              uint32_t first, TileMemory& shared) {
  constexpr unsigned kFours = kStepPoints / 4;
  constexpr unsigned kHalf = kHalfSide / 4;
  const unsigned across = threadIdx.x % kHalf;  // picks its points
  const unsigned down = threadIdx.x / kHalf;    // and its queries
  const int dims = job.panels.dims;

  float scores[8][8];
#pragma unroll
  for (auto& of_query : scores) {
    unpack(load_four(job.panels, tile, first, across, dims, INFINITY),
           load_four(job.panels, tile, first, kHalf + across, dims, INFINITY), of_query);
  }
  for (int first_dim = 0; first_dim < dims; first_dim += kPointDims) {
    const int here = min(kPointDims, dims - first_dim);
    const int first_factor = first_dim % kQueryDims;
    if (first_dim > 0) __syncthreads();  // the caller's barrier comes before the first
    if (first_factor == 0 && (first == 0 || dims > kQueryDims)) {
      load_factors(job, tile, first_dim, shared);
    }
    for (auto i = static_cast<int>(threadIdx.x / kFours); i < here; i += kTileThreads / kFours) {
      shared.points[i][threadIdx.x % kFours] =
          load_four(job.panels, tile, first, threadIdx.x % kFours, first_dim + i, 0);
    }
    __syncthreads();
#pragma unroll 2
    for (int dim = 0; dim < here; ++dim) {
      float factors[8], points[8];
      unpack(shared.factors[first_factor + dim][down],
             shared.factors[first_factor + dim][kHalf + down], factors);
      unpack(shared.points[dim][across], shared.points[dim][kHalf + across], points);
#pragma unroll
      for (unsigned i = 0; i < 64; ++i) {
        scores[i / 8][i % 8] = fmaf(factors[i / 8], points[i % 8], scores[i / 8][i % 8]);
      }
    }
  }

  bool marked = false;
#pragma unroll
  for (unsigned i = 0; i < 8; ++i) {
    const unsigned place = own_place(down, i);
    const float bar = shared.bars[place];
    float least = scores[i][0];
#pragma unroll
    for (unsigned j = 1; j < 8; ++j) least = fminf(least, scores[i][j]);
    if (least > bar) continue;
    marked = true;
#pragma unroll
    for (unsigned j = 0; j < 8; ++j) {
      const unsigned point = own_place(across, j);
      if (scores[i][j] > bar) continue;
      atomicOr(&shared.passed[point / neighbors::kPanelWidth][place],
               1U << point % neighbors::kPanelWidth);
    }
  }
  return marked;
}

// A query's bar and marks are written here after one barrier, and used after the next in screen().
__global__ void __launch_bounds__(kTileThreads, 2)
    search_tiles(const __grid_constant__ neighbors::SearchTiles job) {
  __shared__ TileMemory shared;
  const neighbors::Tile tile = job.tiles[blockIdx.x];
  const unsigned place = threadIdx.x;
  const bool has_query = place < tile.queries;
  const uint32_t query = has_query ? job.query(tile, place) : 0;
  if (place < neighbors::kTileQueries) {
    shared.bars[place] = has_query ? job.queries.bar(query) : -INFINITY;
    for (auto& marks : shared.passed) marks[place] = 0;
  }
  for (uint32_t first = 0; first < tile.panels; first += kStepPanels) {
    const bool any = __syncthreads_or(screen(job, tile, first, shared) ? 1 : 0) != 0;
    if (!any || !has_query) continue;
    bool offered = false;
    // One loop for all four panels, so that a warp's threads measure side by side.
    while (true) {
      unsigned panel = 0;
      while (panel < kStepPanels && shared.passed[panel][place] == 0) ++panel;
      if (panel == kStepPanels) break;
      const unsigned marks = shared.passed[panel][place];
      shared.passed[panel][place] = marks & (marks - 1);
      const size_t first_slot = size_t{tile.first_panel + first + panel} * neighbors::kPanelWidth;
      neighbors::offer(job.panels, first_slot + __ffs(static_cast<int>(marks)) - 1, job.queries,
                       query);
      offered = true;
    }
    if (offered) shared.bars[place] = job.queries.bar(query);
  }
}

}  // namespace scpipe::cuda
