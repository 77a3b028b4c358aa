#pragma once

#include <cstddef>
#include <cstdint>

#include "core/shared.hpp"

// A team shares the edges of one node: a warp on a GPU, where one thread would be slow on a long
// row, and a single thread on a CPU. All members must reach each function below together.
namespace scpipe::team {

constexpr int kSizeOnGpu = 32;
constexpr int kTeamsInABlock = 4;

#ifdef __CUDA_ARCH__
constexpr int kSize = kSizeOnGpu;
constexpr unsigned kEveryone = 0xFFFFFFFF;
#else
constexpr int kSize = 1;
#endif

// What a kernel's index means: which team, and which of its members.
SCPIPE_SHARED size_t task(size_t index) {
  return index / kSize;
}
SCPIPE_SHARED int member(size_t index) {
  return static_cast<int>(index % kSize);
}

// Shows each member what the others have written.
SCPIPE_SHARED void sync() {
#ifdef __CUDA_ARCH__
  __syncwarp();
#endif
}

template <typename T, typename Combine>
SCPIPE_SHARED T reduce(T value, [[maybe_unused]] Combine combine) {
#ifdef __CUDA_ARCH__
  for (int step = kSize / 2; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(kEveryone, value, step));
  }
#endif
  return value;
}
SCPIPE_SHARED int64_t sum(int64_t value) {
  return reduce(value, [](int64_t a, int64_t b) { return a + b; });
}
template <typename T>
SCPIPE_SHARED T min(T value) {
  return reduce(value, [](T a, T b) { return a < b ? a : b; });
}
template <typename T>
SCPIPE_SHARED T max(T value) {
  return reduce(value, [](T a, T b) { return a > b ? a : b; });
}

// Adds to `all` how many members say yes, and returns what it would be with only the earlier ones.
SCPIPE_SHARED int64_t count_before(bool yes, [[maybe_unused]] int member, int64_t& all) {
  const int64_t before = all;
#ifdef __CUDA_ARCH__
  const unsigned votes = __ballot_sync(kEveryone, yes);
  all += __popc(votes);
  return before + __popc(votes & ((1U << member) - 1));
#else
  all += yes ? 1 : 0;
  return before;
#endif
}

// Adds all members' values to `all`, and returns what it would be with those up to this one's.
SCPIPE_SHARED uint32_t sum_up_to(uint32_t value, [[maybe_unused]] int member, uint32_t& all) {
#ifdef __CUDA_ARCH__
  for (int step = 1; step < kSize; step *= 2) {
    const uint32_t earlier = __shfl_up_sync(kEveryone, value, step);
    if (member >= step) value += earlier;
  }
  value += all;
  all = __shfl_sync(kEveryone, value, kSize - 1);
  return value;
#else
  return all += value;
#endif
}

// The best of the labels that a team's members were offered; of equals, the lowest.
struct Choice {
  double score = -1e300;
  int32_t label = -1;

  SCPIPE_SHARED void offer(double new_score, int32_t new_label) {
    if (new_score > score || (new_score == score && new_label < label)) {
      score = new_score;
      label = new_label;
    }
  }
  SCPIPE_SHARED Choice agreed() const {
    const double best = max(score);
    return {best, min<int32_t>(score == best ? label : INT32_MAX)};
  }
};

}  // namespace scpipe::team
