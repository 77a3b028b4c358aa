// The k-means kernels. A thread takes a point.
#include "kernels/backend/cuda/launchers.hpp"
#include "kernels/backend/cuda/warp.cuh"

namespace scpipe::cuda {
namespace {

constexpr int kPointThreads = 128;

unsigned point_grid(const Points& points) {
  return divide_up<unsigned>(points.count, kPointThreads);
}

__device__ uint32_t thread_point() {
  return blockIdx.x * kPointThreads + threadIdx.x;
}

// Calls use(centre, squared distance) for each centre in order, on all threads of the block, also
// those past the last point. Points and centres pass through shared memory 32 dimensions at a time,
// so that global reads are whole lines; kGroup sums stay in registers.
template <int kGroup, typename Use>
__device__ void for_each_centre(const Points& points, Centres centres, Use use) {
  __shared__ float point_tile[kPointThreads][kWarp + 1];  // padded against bank conflicts
  __shared__ __align__(16) float centre_tile[kWarp][kGroup];
  const size_t first_point = size_t{blockIdx.x} * kPointThreads;
  const int warp = static_cast<int>(threadIdx.x) / kWarp;

  for (int32_t first = 0; first < centres.count; first += kGroup) {
    float sums[kGroup] = {};
    for (int32_t first_dim = 0; first_dim < points.dims; first_dim += kWarp) {
      const int32_t dim = first_dim + lane_index();
      __syncthreads();
#pragma unroll 8
      for (int i = warp; i < kPointThreads; i += kPointThreads / kWarp) {
        const bool exists = dim < points.dims && first_point + i < points.count;
        point_tile[i][lane_index()] =
            exists ? points.coordinates[(first_point + i) * points.dims + dim] : 0;
      }
      for (int i = warp; i < kGroup; i += kPointThreads / kWarp) {
        const bool exists = dim < points.dims && first + i < centres.count;
        centre_tile[lane_index()][i] =
            exists ? centres.coordinates[static_cast<size_t>(first + i) * points.dims + dim] : 0;
      }
      __syncthreads();
      const int here = min(kWarp, points.dims - first_dim);
      for (int j = 0; j < here; ++j) {
        const float coordinate = point_tile[threadIdx.x][j];
#pragma unroll
        for (int i = 0; i < kGroup; ++i) {
          const float difference = coordinate - centre_tile[j][i];
          sums[i] += difference * difference;
        }
      }
    }
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      if (first + i < centres.count) use(first + i, sums[i]);
    }
  }
}

__device__ void add_from_warp(int64_t* sum, int64_t term) {
  term = warp_sum(term);
  if (lane_index() == 0) atomic_add(sum, term);
}

__global__ void approach(Points points, Centres centre, bool first) {
  const uint32_t point = thread_point();
  for_each_centre<1>(points, centre, [&](int32_t, float distance) {
    if (point >= points.count) return;
    points.nearest[point] = first ? distance : fminf(points.nearest[point], distance);
  });
}

__global__ void draw(Points points, uint64_t key, int32_t draws, int64_t* tickets) {
  const uint32_t point = thread_point();
  const float weight = point < points.count ? points.nearest[point] : 0;
  for (int32_t i = 0; i < draws; ++i) {
    const int64_t lowest = warp_reduce(ticket(key, i, points.first_position + point, weight),
                                       [](int64_t a, int64_t b) { return a < b ? a : b; });
    // Reading first spares nearly all of the atomics; a stale value only costs one.
    if (lane_index() == 0 && lowest < __ldcg(tickets + i)) {
      atomicMin(reinterpret_cast<long long*>(tickets + i), static_cast<long long>(lowest));
    }
  }
}

__global__ void potentials(Points points, Centres candidates, int64_t* sums) {
  const uint32_t point = thread_point();
  const float nearest = point < points.count ? points.nearest[point] : 0;
  for_each_centre<8>(points, candidates, [&](int32_t candidate, float distance) {
    add_from_warp(sums + candidate, to_fixed(fminf(nearest, distance), points.distance_scale));
  });
}

// Only points that change cluster touch the tally, and a whole warp carries each one's coordinates.
__global__ void assign(Points points, Centres centres, int64_t* tally) {
  const uint32_t point = thread_point();
  float nearest = 0;
  int32_t label = 0;
  for_each_centre<32>(points, centres, [&](int32_t centre, float distance) {
    if (centre == 0 || distance < nearest) {
      nearest = distance;
      label = centre;
    }
  });
  const bool exists = point < points.count;
  const int32_t before = exists ? points.labels[point] : label;
  if (exists) {
    points.nearest[point] = nearest;
    points.labels[point] = label;
  }
  add_from_warp(tally + Tally::kInertia, exists ? to_fixed(nearest, points.distance_scale) : 0);

  unsigned movers = __ballot_sync(kAllLanes, label != before);
  if (lane_index() == 0) atomic_add(tally + Tally::kMoved, __popc(movers));
  for (; movers != 0; movers &= movers - 1) {
    const int mover = __ffs(static_cast<int>(movers)) - 1;
    const int32_t to = __shfl_sync(kAllLanes, label, mover);
    const int32_t from = __shfl_sync(kAllLanes, before, mover);
    const float* coordinates =
        points.coordinates + size_t{point - lane_index() + mover} * points.dims;
    for (int32_t i = lane_index(); i <= points.dims; i += kWarp) {
      const int64_t term = i == 0 ? 1 : to_fixed(coordinates[i - 1], points.coordinate_scale);
      atomic_add(tally + Tally::cluster(to, points.dims) + i, term);
      if (from >= 0) atomic_add(tally + Tally::cluster(from, points.dims) + i, -term);
    }
  }
}

}  // namespace

void start_approach(cudaStream_t stream, const Points& points, Centres centre, bool first) {
  approach<<<point_grid(points), kPointThreads, 0, stream>>>(points, centre, first);
}

void start_draw(cudaStream_t stream, const Points& points, uint64_t key, int32_t draws,
                int64_t* tickets) {
  draw<<<point_grid(points), kPointThreads, 0, stream>>>(points, key, draws, tickets);
}

void start_potentials(cudaStream_t stream, const Points& points, Centres candidates,
                      int64_t* sums) {
  potentials<<<point_grid(points), kPointThreads, 0, stream>>>(points, candidates, sums);
}

void start_assign(cudaStream_t stream, const Points& points, Centres centres, int64_t* tally) {
  assign<<<point_grid(points), kPointThreads, 0, stream>>>(points, centres, tally);
}

}  // namespace scpipe::cuda
