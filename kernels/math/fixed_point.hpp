#pragma once

#include <cstddef>
#include <cstdint>

#include "core/shared.hpp"
#include "kernels/math/element_maths.hpp"

// Sums that don't depend on the order of their terms. Each term is cut into four signed 32-bit
// digits, worth 2^-80, 2^-48, 2^-16 and 2^16, and each digit is summed in its own int64, so 2^32
// terms need no carry. A term keeps at least 40 bits, down to 2^-40.
namespace scpipe::fixed_point {

constexpr int kDigits = 4;
// A term above this overfills its top digit, and is counted in the guard word.
constexpr double kLargestPlain = 0x1p46;
// While the guard word is below this, no digit sum can have wrapped.
constexpr uint64_t kGuardLimit = uint64_t{1} << 31;

struct Digits {
  int64_t of[kDigits];  // device code can't index a std::array
};

// Takes the nearest multiple of `unit` out of `rest`, and returns how many units that is.
SCPIPE_SHARED int64_t take_digit(double& rest, double unit) {
  const double magic = 0x1.8p52 * unit;  // adding it rounds to a multiple of `unit`
  const double rounded = rest + magic;
  rest -= rounded - magic;
  return static_cast<int64_t>(same_bits<uint64_t>(rounded) - same_bits<uint64_t>(magic));
}

SCPIPE_SHARED Digits split(double term) {
  const bool small = term < 0x1p-8 && term > -0x1p-8;
  Digits digits;
  digits.of[3] = take_digit(term, 0x1p16);
  digits.of[2] = take_digit(term, 0x1p-16);
  digits.of[1] = take_digit(term, 0x1p-48);
  // Leaving out the last digit of an ordinary term saves the GPU an atomic addition.
  term = small ? term : 0;
  digits.of[0] = take_digit(term, 0x1p-80);
  return digits;
}

SCPIPE_SHARED double join(const Digits& digits) {
  return static_cast<double>(digits.of[0]) * 0x1p-80 + static_cast<double>(digits.of[1]) * 0x1p-48 +
         static_cast<double>(digits.of[2]) * 0x1p-16 + static_cast<double>(digits.of[3]) * 0x1p16;
}

// What a term adds to the guard word: 0 for a plain one, and the limit for NaN or a huge one.
SCPIPE_SHARED uint64_t excess(double term) {
  const double size = term < 0 ? -term : term;
  if (size <= kLargestPlain) return 0;
  return size < 0x1p66 ? static_cast<uint64_t>(size / kLargestPlain) + 1 : kGuardLimit;
}

// `count` sums in a back end's memory: a plane for each digit, then the guard word.
struct Sums {
  int64_t* words = nullptr;
  size_t count = 0;

  SCPIPE_SHARED size_t word_count() const { return kDigits * count + 1; }
  SCPIPE_SHARED int64_t* plane(int digit) const { return words + digit * count; }
  SCPIPE_SHARED int64_t* guard() const { return words + kDigits * count; }
  SCPIPE_SHARED double value(size_t index) const {
    return join({{plane(0)[index], plane(1)[index], plane(2)[index], plane(3)[index]}});
  }
};

}  // namespace scpipe::fixed_point
