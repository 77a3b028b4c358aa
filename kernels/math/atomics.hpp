#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/math/fixed_point.hpp"

// Integer atomics that both back ends compile. There are none for floating point, whose sums would
// depend on the order of arrival. Each returns the earlier value, which does depend on it.
namespace scpipe::atomic {

// CUDA has its 64-bit atomics only for long long.
template <typename T>
using Native =
    std::conditional_t<sizeof(T) == 8,
                       std::conditional_t<std::is_signed_v<T>, long long, unsigned long long>, T>;

template <typename T>
SCPIPE_SHARED T add(T* sum, std::type_identity_t<T> term) {
#ifdef __CUDA_ARCH__
  using Bits = std::make_unsigned_t<Native<T>>;
  return static_cast<T>(atomicAdd(reinterpret_cast<Bits*>(sum), static_cast<Bits>(term)));
#else
  return __atomic_fetch_add(sum, term, __ATOMIC_RELAXED);
#endif
}

template <typename T>
SCPIPE_SHARED T min(T* least, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  return atomicMin(reinterpret_cast<Native<T>*>(least), static_cast<Native<T>>(value));
#else
  T seen = __atomic_load_n(least, __ATOMIC_RELAXED);
  while (value < seen && !__atomic_compare_exchange_n(least, &seen, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
  return seen;
#endif
}

template <typename T>
SCPIPE_SHARED T max(T* most, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  return atomicMax(reinterpret_cast<Native<T>*>(most), static_cast<Native<T>>(value));
#else
  T seen = __atomic_load_n(most, __ATOMIC_RELAXED);
  while (value > seen && !__atomic_compare_exchange_n(most, &seen, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
  return seen;
#endif
}

SCPIPE_SHARED void add(fixed_point::Sums sums, size_t index, double term) {
  const fixed_point::Digits digits = fixed_point::split(term);
  for (int digit = 0; digit < fixed_point::kDigits; ++digit) {
    if (digits.of[digit] != 0) add(sums.plane(digit) + index, digits.of[digit]);
  }
  const auto excess = static_cast<int64_t>(fixed_point::excess(term));
  if (excess != 0) add(sums.guard(), excess);
}

}  // namespace scpipe::atomic
