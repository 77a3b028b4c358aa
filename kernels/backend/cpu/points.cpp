// The k-means kernels.
#include <algorithm>
#include <array>
#include <atomic>

#include "core/range.hpp"
#include "core/simd.hpp"
#include "kernels/backend/cpu/cpu_lane.hpp"

namespace scpipe {
namespace {

constexpr size_t kCentresAtOnce = 8;
constexpr size_t kPointsAtOnce = 8;
using Floats = float __attribute__((vector_size(kCentresAtOnce * sizeof(float))));

// Each vector element sums one centre's squares in order of dimension, so the width of the vector
// unit doesn't change a bit. `centres` is dims x padded, and `out` kPointsAtOnce x padded.
SCPIPE_VECTORISED void squared_distances(const std::array<const float*, kPointsAtOnce>& points,
                                         size_t dims, const float* centres, size_t padded,
                                         float* out) {
  for (size_t first = 0; first < padded; first += kCentresAtOnce) {
    Floats sums[kPointsAtOnce] = {};  // std::array would drop the vector attribute
    for (size_t dim = 0; dim < dims; ++dim) {
      Floats centre;
      std::memcpy(&centre, centres + dim * padded + first, sizeof(centre));
#pragma GCC unroll 8
      for (size_t i = 0; i < kPointsAtOnce; ++i) {
        const Floats difference = centre - points[i][dim];
        sums[i] += difference * difference;
      }
    }
    for (size_t i = 0; i < kPointsAtOnce; ++i) {
      std::memcpy(out + i * padded + first, &sums[i], sizeof(Floats));
    }
  }
}

// Calls use(point, its squared distance to each centre).
template <typename Use>
void for_each_point(const Points& points, Centres centres, const Use& use) {
  const size_t dims = points.dims;
  const size_t count = centres.count;
  const size_t padded = divide_up(count, kCentresAtOnce) * kCentresAtOnce;
  std::vector<float> by_dim(dims * padded);
  for (size_t centre = 0; centre < count; ++centre) {
    for (size_t dim = 0; dim < dims; ++dim) {
      by_dim[dim * padded + centre] = centres.coordinates[centre * dims + dim];
    }
  }
  std::vector<float> distances(kPointsAtOnce * padded);
  for (size_t first = 0; first < points.count; first += kPointsAtOnce) {
    const size_t here = std::min(kPointsAtOnce, points.count - first);
    std::array<const float*, kPointsAtOnce> batch{};
    for (size_t i = 0; i < kPointsAtOnce; ++i) {
      batch[i] = points.coordinates + (first + std::min(i, here - 1)) * dims;
    }
    squared_distances(batch, dims, by_dim.data(), padded, distances.data());
    for (size_t i = 0; i < here; ++i) use(first + i, std::span(&distances[i * padded], count));
  }
}

SCPIPE_VECTORISED int64_t lowest_ticket(const Points& points, uint64_t key, int32_t draw) {
  int64_t lowest = kNoTicket;
  for (uint32_t i = 0; i < points.count; ++i) {
    lowest = std::min(lowest, ticket(key, draw, points.first_position + i, points.nearest[i]));
  }
  return lowest;
}

void add_to_shared(const std::vector<int64_t>& terms, int64_t* sums) {
  for (size_t i = 0; i < terms.size(); ++i) {
    if (terms[i] != 0) std::atomic_ref(sums[i]) += terms[i];
  }
}

}  // namespace

void CpuLane::approach(const Points& points, Centres centre, bool first) {
  for_each_point(points, centre, [&](size_t point, std::span<const float> distance) {
    points.nearest[point] = first ? distance[0] : std::min(points.nearest[point], distance[0]);
  });
}

void CpuLane::draw(const Points& points, uint64_t key, int32_t draws, int64_t* tickets) {
  for (int32_t i = 0; i < draws; ++i) {
    const int64_t lowest = lowest_ticket(points, key, i);
    const std::atomic_ref shared(tickets[i]);
    int64_t seen = shared;
    while (lowest < seen && !shared.compare_exchange_weak(seen, lowest)) {
    }
  }
}

void CpuLane::potentials(const Points& points, Centres candidates, int64_t* sums) {
  std::vector<int64_t> terms(candidates.count);
  for_each_point(points, candidates, [&](size_t point, std::span<const float> distances) {
    for (size_t i = 0; i < distances.size(); ++i) {
      terms[i] += to_fixed(std::min(points.nearest[point], distances[i]), points.distance_scale);
    }
  });
  add_to_shared(terms, sums);
}

void CpuLane::assign(const Points& points, Centres centres, int64_t* tally) {
  std::vector<int64_t> terms(Tally::cluster(centres.count, points.dims));
  const auto count_in = [&](size_t point, int32_t label, int64_t sign) {
    int64_t* cluster = &terms[Tally::cluster(label, points.dims)];
    const float* coordinates = points.coordinates + point * points.dims;
    cluster[0] += sign;
    for (int32_t dim = 0; dim < points.dims; ++dim) {
      cluster[1 + dim] += sign * to_fixed(coordinates[dim], points.coordinate_scale);
    }
  };
  for_each_point(points, centres, [&](size_t point, std::span<const float> distances) {
    const auto best = std::min_element(distances.begin(), distances.end());
    const auto label = static_cast<int32_t>(best - distances.begin());
    points.nearest[point] = *best;
    terms[Tally::kInertia] += to_fixed(*best, points.distance_scale);
    const int32_t before = std::exchange(points.labels[point], label);
    if (label == before) return;
    ++terms[Tally::kMoved];
    count_in(point, label, 1);
    if (before >= 0) count_in(point, before, -1);
  });
  add_to_shared(terms, tally);
}

}  // namespace scpipe
