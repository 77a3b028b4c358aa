#include "kernels/backend/cpu/sum_adder.hpp"

#include <algorithm>
#include <atomic>

#include "core/simd.hpp"

namespace scpipe {
namespace {

constexpr size_t kStretch = 2048;

// Ordinary terms have only the two middle digits, so the other planes are mostly left untouched.
// Returns whether a term has more. Unsigned, since the sums of terms that are too large may wrap.
SCPIPE_VECTORISED bool add_middle_digits(const double* __restrict terms, size_t count,
                                         uint64_t* __restrict lower, uint64_t* __restrict upper) {
  int64_t outer = 0;
  for (size_t i = 0; i < count; ++i) {
    const fixed_point::Digits digits = fixed_point::split(terms[i]);
    lower[i] += digits.of[1];
    upper[i] += digits.of[2];
    outer |= digits.of[0] | digits.of[3];
  }
  return outer != 0;
}

}  // namespace

void SumAdder::add(std::span<const double> terms, fixed_point::Sums sums, size_t first) {
  while (!terms.empty()) {
    const auto part = terms.first(std::min(terms.size(), kStretch - first % kStretch));
    const auto plane = [&](int digit) {
      return reinterpret_cast<uint64_t*>(sums.plane(digit)) + first;
    };
    const std::lock_guard lock(locks_[first / kStretch % locks_.size()]);
    if (add_middle_digits(part.data(), part.size(), plane(1), plane(2))) {
      for (size_t i = 0; i < part.size(); ++i) {
        const fixed_point::Digits digits = fixed_point::split(part[i]);
        if ((digits.of[0] | digits.of[3]) == 0) continue;
        plane(0)[i] += digits.of[0];
        plane(3)[i] += digits.of[3];
        if (const uint64_t excess = fixed_point::excess(part[i]); excess != 0) {
          std::atomic_ref(*sums.guard()) += static_cast<int64_t>(excess);
        }
      }
    }
    first += part.size();
    terms = terms.subspan(part.size());
  }
}

void SumAdder::add_at(std::span<const int32_t> places, std::span<const double> terms,
                      fixed_point::Sums sums, size_t first) {
  for (size_t i = 0; i < places.size();) {
    const size_t stretch = (first + places[i]) / kStretch;
    const std::lock_guard lock(locks_[stretch % locks_.size()]);
    for (; i < places.size() && (first + places[i]) / kStretch == stretch; ++i) {
      const fixed_point::Digits digits = fixed_point::split(terms[i]);
      for (int digit = 0; digit < fixed_point::kDigits; ++digit) {
        if (digits.of[digit] == 0) continue;
        reinterpret_cast<uint64_t*>(sums.plane(digit))[first + places[i]] += digits.of[digit];
      }
      if (const uint64_t excess = fixed_point::excess(terms[i]); excess != 0) {
        std::atomic_ref(*sums.guard()) += static_cast<int64_t>(excess);
      }
    }
  }
}

}  // namespace scpipe
