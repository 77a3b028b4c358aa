#pragma once

#include <cuda_fp16.h>

#include "kernels/neighbors/candidates.cuh"

// The screen of kernels/neighbors/tiles.hpp, in float16 on the tensor cores. A warp takes a tile
// alone. Its queries stay in registers, and it meets a panel at a time straight from the cache.
//
// A product doesn't care for the order of its terms. So a lane takes eight neighbouring dimensions
// of every 32, of both points and queries, and a panel lies in memory as the lanes load it.
namespace scpipe::cuda {

constexpr int kChunkDims = 32;
constexpr int kLaneDims = 8;
// A lane has one in eight of the queries.
constexpr int kOwnQueries = neighbors::kGpuTileQueries / 8;
constexpr uint32_t kPanelsAhead = 4;
constexpr float kNoBar = 1e30F;

// Each factor loses up to 2^-11, and the tensor cores truncate their sums.
__device__ inline float half_rounding(int32_t dims) {
  return 0x1.1p-10F + 2 * neighbors::rounding(dims);
}

__device__ inline float centred(const neighbors::Space& space, const float* row, int dim) {
  return (__ldg(row + dim) - __ldg(space.centre + dim)) * space.scale;
}

// For each slot. Its coordinates are followed by two terms of its squared length, rounded down.
struct FillSlot {
  neighbors::Panels panels;

  __device__ void operator()(size_t slot) const {
    const neighbors::Space& space = panels.space;
    const int chunks = neighbors::Panels::chunks(space.dims);
    const uint32_t position = panels.positions[slot];
    const bool is_empty = position == neighbors::kNoPoint;
    auto* first = reinterpret_cast<__half*>(panels.values) +
                  (slot / neighbors::kPanelWidth * chunks * neighbors::kPanelWidth +
                   slot % neighbors::kPanelWidth) *
                      kChunkDims;
    const auto at = [&](int dim) -> __half& {
      return first[dim / kChunkDims * neighbors::kPanelWidth * kChunkDims + dim % kChunkDims];
    };
    float square = 0;
    for (int dim = 0; dim < chunks * kChunkDims; ++dim) {
      const float value =
          is_empty || dim >= space.dims ? 0 : centred(space, space.row(position), dim);
      square += value * value;
      at(dim) = __float2half_rn(value);
    }
    square *= 1 - half_rounding(space.dims);
    const __half upper = __float2half_rd(square);
    at(space.dims) = is_empty ? __float2half_rn(INFINITY) : upper;
    at(space.dims + 1) = __float2half_rd(square - __half2float(upper));
  }
};

// The lane's eight factors of a chunk. Adds their coordinates' squares to `square`.
__device__ inline uint4 factors_of(const neighbors::Space& space, const float* row, int chunk,
                                   float& square) {
  float factors[kLaneDims];
#pragma unroll
  for (int i = 0; i < kLaneDims; ++i) {
    const int dim = chunk * kChunkDims + lane_index() % 4 * kLaneDims + i;
    const float value = dim < space.dims ? centred(space, row, dim) : 0;
    square += value * value;
    factors[i] = dim == space.dims || dim == space.dims + 1 ? 1 : -2 * value;
  }
  const auto pair = [&](int i) {
    const __half2_raw pair = __floats2half2_rn(factors[i], factors[i + 1]);
    return uint32_t{pair.y} << 16 | pair.x;
  };
  return {pair(0), pair(2), pair(4), pair(6)};
}

// Adds 16 dimensions to the scores of 16 queries and 8 points. The lane has two of each.
__device__ inline void multiply(float (&scores)[4], uint2 query, uint2 next_query, uint2 point) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(scores[0]), "+f"(scores[1]), "+f"(scores[2]), "+f"(scores[3])
      : "r"(query.x), "r"(next_query.x), "r"(query.y), "r"(next_query.y), "r"(point.x),
        "r"(point.y));
#else
  const auto eight = [&](uint32_t factors, uint32_t next_factors, uint32_t coordinates) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(scores[0]), "+f"(scores[1]), "+f"(scores[2]), "+f"(scores[3])
        : "r"(factors), "r"(next_factors), "r"(coordinates));
  };
  eight(query.x, next_query.x, point.x);
  eight(query.y, next_query.y, point.y);
#endif
}

// For each place of a warp's tile.
struct TileMemory {
  uint32_t queries[neighbors::kGpuTileQueries];
  uint32_t counts[neighbors::kGpuTileQueries];
  float offsets[neighbors::kGpuTileQueries];
  float bars[neighbors::kGpuTileQueries];
};

// kChunks is 0 for more dimensions than the registers hold. Factors are then made for each panel.
template <int kChunks>
__global__ void __launch_bounds__(kSearchThreads, 3)
    search_tiles(const __grid_constant__ neighbors::SearchTiles job) {
  __shared__ TileMemory of_warps[kSearchWarps];
  TileMemory& shared = of_warps[threadIdx.x / kWarp];
  const size_t index = size_t{blockIdx.x} * kSearchWarps + threadIdx.x / kWarp;
  if (index >= job.count) return;
  const neighbors::Tile tile = job.tiles[index];
  const neighbors::Space& space = job.panels.space;
  const int chunks = kChunks > 0 ? kChunks : neighbors::Panels::chunks(space.dims);
  const auto place_of = [](int own) { return static_cast<uint32_t>(8 * own + lane_index() / 4); };
  const auto row_of = [&](int own) {
    return job.queries.row(shared.queries[place_of(own)], space.dims);
  };
  // The last term is for coordinates that float16 can't tell from zero.
  const auto set_bar = [&](uint32_t place, float worst) {
    const float reach =
        worst * space.scale * space.scale * (1 + 4 * neighbors::rounding(space.dims));
    shared.bars[place] =
        fminf(reach - shared.offsets[place] + static_cast<float>(space.dims) * 0x1p-30F, kNoBar);
  };

  // Spare places repeat the last query, behind a bar that no point passes.
  for (uint32_t place = lane_index(); place < neighbors::kGpuTileQueries; place += kWarp) {
    shared.queries[place] = job.query(tile, min(place, tile.queries - 1));
    shared.counts[place] = place < tile.queries ? job.queries.counts[shared.queries[place]] : 0;
  }
  __syncwarp();
  constexpr int kHeld = kChunks > 0 ? kChunks : 1;
  uint4 factors[kHeld][kOwnQueries];
#pragma unroll
  for (int own = 0; own < kOwnQueries; ++own) {
    float square = 0;
#pragma unroll kHeld
    for (int chunk = 0; chunk < chunks; ++chunk) {
      factors[chunk % kHeld][own] = factors_of(space, row_of(own), chunk, square);
    }
    square += __shfl_xor_sync(kAllLanes, square, 1);
    square += __shfl_xor_sync(kAllLanes, square, 2);
    if (lane_index() % 4 == 0)
      shared.offsets[place_of(own)] = square * (1 - half_rounding(space.dims));
  }
  __syncwarp();
  for (uint32_t place = lane_index(); place < neighbors::kGpuTileQueries; place += kWarp) {
    set_bar(place, job.queries.worst[shared.queries[place]]);
    if (place >= tile.queries) shared.bars[place] = -kNoBar;
  }
  __syncwarp();

  // A chunk of a panel is two loads, of eight points each.
  const uint4* next = reinterpret_cast<const uint4*>(job.panels.values) +
                      size_t{tile.first_panel} * chunks * 2 * kWarp + lane_index();
  for (uint32_t panel = 0; panel < tile.panels;) {
    float starts[kOwnQueries];
#pragma unroll
    for (int own = 0; own < kOwnQueries; ++own) starts[own] = -shared.bars[place_of(own)];
    uint4 points[kHeld][2];
    const auto load = [&](int chunk, const uint4* from) {
      points[chunk % kHeld][0] = __ldg(from + chunk * 2 * kWarp);
      points[chunk % kHeld][1] = __ldg(from + chunk * 2 * kWarp + kWarp);
    };
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) load(chunk, next);

    for (bool is_full = false; !is_full && panel < tile.panels; ++panel) {
      // A pair passes if its score, which starts from the bar, is negative.
      float scores[kOwnQueries / 2][2][4];
#pragma unroll
      for (int i = 0; i < 4 * kOwnQueries; ++i)
        scores[i / 8][i / 2 % 2][i / 4 % 2 * 2 + i % 2] = starts[i / 4];
      if (kChunks > 0 && panel + kPanelsAhead < tile.panels) {
        // Spread out so that the lanes touch all of a panel.
        const uint4* later =
            next + kPanelsAhead * chunks * 2 * kWarp + lane_index() * (2 * chunks - 1);
        asm volatile("prefetch.global.L1 [%0];" : : "l"(later));
      }
      const uint4* ahead = panel + 1 < tile.panels ? next + chunks * 2 * kWarp : next;
#pragma unroll kHeld
      for (int chunk = 0; chunk < chunks; ++chunk) {
        uint4(&of_chunk)[kOwnQueries] = factors[chunk % kHeld];
        if constexpr (kChunks == 0) {
          load(chunk, next);
          float ignored = 0;
#pragma unroll
          for (int own = 0; own < kOwnQueries; ++own) {
            of_chunk[own] = factors_of(space, row_of(own), chunk, ignored);
          }
        }
#pragma unroll
        for (int i = 0; i < kOwnQueries; ++i) {
          const uint4 a = of_chunk[i / 2 * 2], b = of_chunk[i / 2 * 2 + 1];
          const uint4 point = points[chunk % kHeld][i % 2];
          multiply(scores[i / 2][i % 2], {a.x, a.y}, {b.x, b.y}, {point.x, point.y});
          multiply(scores[i / 2][i % 2], {a.z, a.w}, {b.z, b.w}, {point.z, point.w});
        }
        if constexpr (kChunks > 0) load(chunk, ahead);
      }
      next = ahead;

      // Pair i is of the lane's query i / 4.
      const auto bits_of = [&](int i) {
        return same_bits<uint32_t>(scores[i / 8][i / 2 % 2][i / 4 % 2 * 2 + i % 2]);
      };
      uint32_t any = 0;
#pragma unroll
      for (int i = 0; i < 4 * kOwnQueries; ++i) any |= bits_of(i);
      if (!__any_sync(kAllLanes, any >> 31 != 0)) continue;

      uint32_t passed = 0;
#pragma unroll
      for (int i = 4 * kOwnQueries - 1; i >= 0; --i)
        passed = __funnelshift_l(bits_of(i), passed, 1);
      for (; passed != 0; passed &= passed - 1) {
        const int i = __ffs(static_cast<int>(passed)) - 1;
        const uint32_t place = place_of(i / 4);
        const uint32_t count = atomicAdd(&shared.counts[place], 1);
        job.queries.best(shared.queries[place])[count] =
            (tile.first_panel + panel) * neighbors::kPanelWidth + i / 2 % 2 * 8 +
            lane_index() % 4 * 2 + i % 2;
        is_full |= count + 1 >= job.queries.full;
      }
      is_full = __any_sync(kAllLanes, is_full);
    }

    __syncwarp();
    for (uint32_t first = 0; first < neighbors::kGpuTileQueries; first += kWarp) {
      const bool is_full = shared.counts[first + lane_index()] >= job.queries.full;
      for (unsigned left = __ballot_sync(kAllLanes, is_full); left != 0; left &= left - 1) {
        const uint32_t place = first + __ffs(static_cast<int>(left)) - 1;
        const float worst =
            cut_to_nearest(job.panels, job.queries, shared.queries[place], shared.counts[place]);
        if (lane_index() != 0) continue;
        shared.counts[place] = job.queries.k;
        set_bar(place, worst);
      }
    }
    __syncwarp();
  }
  for (uint32_t place = lane_index(); place < tile.queries; place += kWarp) {
    job.queries.counts[shared.queries[place]] = shared.counts[place];
  }
}

}  // namespace scpipe::cuda
