#pragma once

#include <cstdint>

#include "core/range.hpp"
#include "kernels/math/fixed_point.hpp"

// Warp-wide sums, and integer atomics.
namespace scpipe::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xFFFFFFFF;

__device__ inline int lane_index() {
  return static_cast<int>(threadIdx.x % kWarp);
}

// Gives every lane the combination of all lanes' values.
template <typename T, typename Combine>
__device__ T warp_reduce(T value, Combine combine) {
  for (int step = kWarp / 2; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  return value;
}

// For integers only: a floating-point sum would depend on which lane held what.
template <typename T>
__device__ T warp_sum(T value) {
  return warp_reduce(value, [](T a, T b) { return a + b; });
}

__device__ inline void atomic_add(int64_t* sum, int64_t term) {
  if (term != 0) atomicAdd(reinterpret_cast<unsigned long long*>(sum), term);
}

__device__ inline void atomic_add(fixed_point::Sums sums, size_t index, double term) {
  const fixed_point::Digits digits = fixed_point::split(term);
#pragma unroll
  for (int digit = 0; digit < fixed_point::kDigits; ++digit) {
    atomic_add(sums.plane(digit) + index, digits.of[digit]);
  }
  atomic_add(sums.guard(), static_cast<int64_t>(fixed_point::excess(term)));
}

// One lane's share of a warp's sum, in fixed point so that the sharing doesn't matter.
class WarpTotal {
 public:
  __device__ void add(double term) {
    const fixed_point::Digits digits = fixed_point::split(term);
#pragma unroll
    for (int digit = 0; digit < fixed_point::kDigits; ++digit)
      digits_.of[digit] += digits.of[digit];
  }
  __device__ double reduce() const {
    fixed_point::Digits all;
#pragma unroll
    for (int digit = 0; digit < fixed_point::kDigits; ++digit) {
      all.of[digit] = warp_sum(digits_.of[digit]);
    }
    return fixed_point::join(all);
  }

 private:
  fixed_point::Digits digits_{};
};

}  // namespace scpipe::cuda
