#include "kernels/backend/sort_and_scan.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/buffer.hpp"
#include "core/parallel.hpp"
#include "core/range.hpp"

namespace scpipe {
namespace {

constexpr int kMostDigitBits = 11;
constexpr size_t kLeastForAThread = size_t{1} << 16;

struct Side {
  uint64_t* keys;
  uint32_t* values;
};

// One pass of a radix sort. False, with nothing moved, if all keys have the same digit.
bool sort_by_digit(Side from, Side to, size_t count, int shift, int bits, int threads) {
  const size_t parts = std::clamp<size_t>(count / kLeastForAThread, 1, threads);
  const uint64_t mask = (uint64_t{1} << bits) - 1;
  std::vector<std::array<size_t, 1 << kMostDigitBits>> places(parts);
  parallel_for(parts, threads, [&, shift, mask](size_t part, int) {
    const size_t end = count * (part + 1) / parts;
    for (size_t i = count * part / parts; i < end; ++i)
      ++places[part][from.keys[i] >> shift & mask];
  });
  size_t next = 0;
  for (size_t digit = 0; digit <= mask; ++digit) {
    const size_t first = next;
    for (auto& place : places) next += std::exchange(place[digit], next);
    if (next - first == count) return false;
  }
  parallel_for(parts, threads, [&, from, to, shift, mask](size_t part, int) {
    auto own = places[part];
    const size_t end = count * (part + 1) / parts;
    for (size_t i = count * part / parts; i < end; ++i) {
      const size_t place = own[from.keys[i] >> shift & mask]++;
      to.keys[place] = from.keys[i];
      if (from.values != nullptr) to.values[place] = from.values[i];
    }
  });
  return true;
}

}  // namespace

void SortByKey::on_cpu(int threads) const {
  if (count < 2 || end_bit <= first_bit) return;
  const Buffer other_keys(host_memory(), count * sizeof(uint64_t));
  const Buffer other_values(host_memory(), values == nullptr ? 0 : count * sizeof(uint32_t));
  Side from{keys, values};
  Side to{other_keys.as<uint64_t>(), other_values.as<uint32_t>()};
  const int step = divide_up(end_bit - first_bit, divide_up(end_bit - first_bit, kMostDigitBits));
  for (int shift = first_bit; shift < end_bit; shift += step) {
    if (sort_by_digit(from, to, count, shift, std::min(step, end_bit - shift), threads)) {
      std::swap(from, to);
    }
  }
  if (from.keys == keys) return;
  std::copy_n(from.keys, count, keys);
  if (values != nullptr) std::copy_n(from.values, count, values);
}

int64_t ExclusiveSum::on_cpu(int /*threads*/) const {
  int64_t sum = 0;
  for (size_t i = 0; i < count; ++i) sum += std::exchange(values[i], sum);
  return sum;
}

}  // namespace scpipe
