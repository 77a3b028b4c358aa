// Measures a query's candidates, and keeps the nearest.

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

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

// Brings the k least keys to the front, the largest of them last. A histogram of the distances
// leaves few to compare, and takes no branch that depends on one of them.
void select(uint64_t* keys, uint32_t count, uint32_t k, float farthest) {
  constexpr uint32_t kMostBins = 255;
  const uint32_t bins = std::min(2 * count, kMostBins);
  const float scale = static_cast<float>(bins) / std::max(farthest, 1e-30F);
  const auto bin_of = [=](uint64_t key) {
    return static_cast<uint32_t>(static_cast<int32_t>(square_of(key) * scale));
  };
  std::array<uint32_t, kMostBins + 1> sizes;
  std::fill_n(sizes.begin(), bins + 1, 0);
  for (uint32_t i = 0; i < count; ++i) ++sizes[bin_of(keys[i])];
  uint32_t last = bins;
  for (uint32_t within = count; within - sizes[last] >= k; --last) within -= sizes[last];

  thread_local std::vector<uint64_t> room;
  room.resize(std::max<size_t>(room.size(), sizes[last] + 1));
  uint64_t* nearer = keys;
  uint64_t* tied = room.data();
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t key = *nearer = *tied = keys[i];
    nearer += bin_of(key) < last ? 1 : 0;
    tied += bin_of(key) == last ? 1 : 0;
  }
  const ptrdiff_t wanted = keys + k - nearer;
  std::nth_element(room.data(), room.data() + wanted - 1, tied);
  std::copy_n(room.data(), wanted, nearer);
}

}  // namespace

void keep_nearest(const Panels& panels, const Queries& queries, size_t query, uint32_t count) {
  const Space& space = panels.space;
  const float* row = queries.row(query, space.dims);
  uint64_t* keys = queries.best(query);
  const uint32_t first = queries.measured(query);
  if (first == count) return;
  const int32_t step = std::min((space.dims - 1) / 3, 16);  // a cache line at most
  for (uint32_t i = first; i < count; ++i) {
    keys[i] = panels.positions[keys[i]];
    const float* other = space.row(keys[i]);
    for (int32_t line = 0; line < 4; ++line) __builtin_prefetch(other + line * step);
  }
  if (space.dims >= kPartialSums) measure(space, row, keys + first, count - first);
  for (uint32_t i = first; i < count && space.dims < kPartialSums; ++i) {
    keys[i] = key_of(squared_distance(row, space.row(keys[i]), space.dims), position_of(keys[i]));
  }
  if (queries.k == 1) {
    keys[0] = *std::min_element(keys, keys + count);
  } else {
    const uint64_t farthest = *std::max_element(keys + (first == 0 ? 0 : first - 1), keys + count);
    select(keys, count, queries.k, square_of(farthest));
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
