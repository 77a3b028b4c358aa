// Measures a query's candidates, and keeps the nearest.

#include <algorithm>
#include <cstring>

#include "core/parallel.hpp"
#include "core/range.hpp"
#include "core/simd.hpp"
#include "kernels/neighbors/tiles.hpp"

namespace scpipe::neighbors {
namespace {

using Eight = float __attribute__((vector_size(kPartialSums * sizeof(float))));

// Turns positions into keys, as squared_distance() does. There are at least eight dimensions.
SCPIPE_VECTORISED void measure(const Space& space, const float* row, uint64_t* keys, size_t count) {
  const int32_t last = space.dims - kPartialSums;
  Eight is_new;  // among the last eight
  for (int32_t i = 0; i < kPartialSums; ++i) {
    is_new[i] = last + i >= (space.dims - 1) / kPartialSums * kPartialSums ? 1 : 0;
  }
  for (size_t i = 0; i < count; ++i) {
    const float* other = space.row(keys[i]);
    Eight sums{}, own, theirs;
    for (int32_t first = 0; first < last; first += kPartialSums) {
      std::memcpy(&own, row + first, sizeof(Eight));
      std::memcpy(&theirs, other + first, sizeof(Eight));
      sums += (own - theirs) * (own - theirs);
    }
    std::memcpy(&own, row + last, sizeof(Eight));
    std::memcpy(&theirs, other + last, sizeof(Eight));
    sums += (own - theirs) * (own - theirs) * is_new;
    sums += __builtin_shufflevector(sums, sums, 4, 5, 6, 7, 0, 1, 2, 3);
    sums += __builtin_shufflevector(sums, sums, 2, 3, 0, 1, 6, 7, 4, 5);
    keys[i] = key_of(sums[0] + sums[1], position_of(keys[i]));
  }
}

// As std::nth_element for distinct keys, without a branch that depends on one of them.
void place_nth(uint64_t* begin, const uint64_t* nth, uint64_t* end) {
  while (end - begin > 1) {
    std::swap(begin[(end - begin) / 2], end[-1]);
    const uint64_t pivot = end[-1];
    uint64_t* larger = begin;
    for (uint64_t* next = begin; next < end - 1; ++next) {
      const uint64_t key = *next;
      *next = *larger;
      *larger = key;
      larger += key < pivot ? 1 : 0;
    }
    std::swap(*larger, end[-1]);
    if (larger == nth) return;
    if (larger < nth) {
      begin = larger + 1;
    } else {
      end = larger;
    }
  }
}

}  // namespace

void keep_nearest(const Panels& panels, const Queries& queries, size_t query, uint32_t count) {
  const Space& space = panels.space;
  const float* row = queries.row(query, space.dims);
  uint64_t* keys = queries.best(query);
  const uint32_t first = queries.measured(query);
  if (first == count) return;
  constexpr int32_t kCacheLine = 16;
  for (uint32_t i = first; i < count; ++i) {
    keys[i] = panels.positions[keys[i]];
    const float* other = space.row(keys[i]);
    for (int32_t dim = 0; dim < std::min(space.dims, 4 * kCacheLine); dim += kCacheLine) {
      __builtin_prefetch(other + dim);
    }
  }
  if (space.dims >= kPartialSums) measure(space, row, keys + first, count - first);
  for (uint32_t i = first; i < count && space.dims < kPartialSums; ++i) {
    keys[i] = key_of(squared_distance(row, space.row(keys[i]), space.dims), position_of(keys[i]));
  }
  if (queries.k == 1) {
    keys[0] = *std::min_element(keys, keys + count);
  } else {
    place_nth(keys, keys + queries.k - 1, keys + count);
  }
  queries.worst[query] = square_of(keys[queries.k - 1]);
}

void FinishQueries::on_cpu(int threads) const {
  parallel_for(divide_up<size_t>(count, kCpuTileQueries), threads, [&](size_t part, int) {
    const size_t end = std::min<size_t>(count, (part + 1) * kCpuTileQueries);
    for (size_t query = part * kCpuTileQueries; query < end; ++query) {
      keep_nearest(panels, queries, query, queries.counts[query]);
      if (sorts) std::sort(queries.best(query), queries.best(query) + queries.k);
    }
  });
}

}  // namespace scpipe::neighbors
