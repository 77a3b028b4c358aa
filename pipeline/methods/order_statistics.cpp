#include "pipeline/methods/order_statistics.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/parallel.hpp"
#include "core/simd.hpp"
#include "kernels/math/atomics.hpp"

namespace scpipe {
namespace {

constexpr uint64_t kSign = uint64_t{1} << 63;

// The bits of the largest magnitude; NaN and infinity come out above every number.
SCPIPE_VECTORISED int32_t largest_bits(std::span<const float> values) {
  constexpr size_t kAtOnce = 16;
  std::array<int32_t, kAtOnce> largest{};
  size_t first = 0;
  const auto take = [&](size_t i) {
    largest[i] = std::max(largest[i], std::bit_cast<int32_t>(values[first + i]) & INT32_MAX);
  };
  for (; first + kAtOnce <= values.size(); first += kAtOnce) {
    for (size_t i = 0; i < kAtOnce; ++i) take(i);
  }
  for (size_t i = 0; first + i < values.size(); ++i) take(i);
  return *std::max_element(largest.begin(), largest.end());
}

// Bits that order as the values do.
uint64_t to_key(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

double from_key(uint64_t key) {
  return std::bit_cast<double>((key & kSign) != 0 ? key & ~kSign : ~key);
}

// Calls function(group, key) for each value that isn't NaN.
template <typename Function>
void for_each_key(std::span<const double> values, std::span<const int32_t> group_of,
                  const Function& function) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isnan(values[i])) function(group_of.empty() ? 0 : group_of[i], to_key(values[i]));
  }
}

// For each group, the key with `places[group]` others before it. Summed histograms give it some
// bits at a time, and fewer the more groups there are. An empty group's has no meaning.
std::vector<uint64_t> select(std::span<const double> values, std::span<const int32_t> group_of,
                             std::vector<int64_t> places, Communicator& ranks) {
  const size_t groups = places.size();
  const int most_bits = std::clamp(19 - static_cast<int>(std::bit_width(groups)), 2, 16);
  std::vector<uint64_t> prefixes(groups);
  for (int shift = 64; shift > 0;) {
    const int bits = std::min(most_bits, shift);
    const size_t digits = size_t{1} << bits;
    shift -= bits;
    std::vector<int64_t> histograms(groups * digits);
    for_each_key(values, group_of, [&](size_t group, uint64_t key) {
      const uint64_t leading = key >> shift;
      if (leading >> bits == prefixes[group])
        ++histograms[group * digits + (leading & (digits - 1))];
    });
    ranks.all_reduce(histograms, Communicator::Reduction::sum);
    for (size_t group = 0; group < groups; ++group) {
      const int64_t* counts = &histograms[group * digits];
      size_t digit = 0;
      while (digit + 1 < digits && places[group] >= counts[digit]) places[group] -= counts[digit++];
      prefixes[group] = prefixes[group] << bits | digit;
    }
  }
  return prefixes;
}

}  // namespace

std::vector<double> group_medians(std::span<const double> values, std::span<const int32_t> group_of,
                                  int32_t groups, Communicator& ranks) {
  std::vector<int64_t> sizes(groups);
  for_each_key(values, group_of, [&](size_t group, uint64_t) { ++sizes[group]; });
  ranks.all_reduce(sizes, Communicator::Reduction::sum);
  std::vector<int64_t> places = sizes;
  for (int64_t& place : places) place /= 2;
  const std::vector<uint64_t> middles = select(values, group_of, places, ranks);

  // An even count also needs the value before the middle: the same again, or the next smaller.
  std::vector<int64_t> smaller(groups);
  std::vector<int64_t> next_smaller(groups, INT64_MIN);  // as signed keys, which ranks can reduce
  for_each_key(values, group_of, [&](size_t group, uint64_t key) {
    if (key >= middles[group]) return;
    ++smaller[group];
    next_smaller[group] = std::max(next_smaller[group], static_cast<int64_t>(key ^ kSign));
  });
  ranks.all_reduce(smaller, Communicator::Reduction::sum);
  ranks.all_reduce(next_smaller, Communicator::Reduction::max);

  std::vector<double> medians(groups, std::nan(""));
  for (int32_t group = 0; group < groups; ++group) {
    if (sizes[group] == 0) continue;
    medians[group] = from_key(middles[group]);
    if (sizes[group] % 2 == 1 || smaller[group] < places[group]) continue;
    medians[group] =
        (from_key(static_cast<uint64_t>(next_smaller[group]) ^ kSign) + medians[group]) / 2;
  }
  return medians;
}

std::optional<double> global_median(std::span<const double> values, Communicator& ranks) {
  const double median = group_medians(values, {}, 1, ranks).front();
  return std::isnan(median) ? std::nullopt : std::optional(median);
}

float largest_magnitude(std::span<const float> values, int threads, Communicator& ranks) {
  int32_t bits = 0;
  parallel_ranges(values.size(), size_t{1} << 17, threads, [&](size_t begin, size_t end, int) {
    atomic::max(&bits, largest_bits(values.subspan(begin, end - begin)));
  });
  return std::bit_cast<float>(static_cast<int32_t>(ranks.max(bits)));
}

double median_of_sorted(std::span<const double> sorted) {
  const size_t middle = sorted.size() / 2;
  return sorted.size() % 2 == 1 ? sorted[middle] : (sorted[middle - 1] + sorted[middle]) / 2;
}

double percentile_of_sorted(std::span<const double> sorted, double percent) {
  const double place = static_cast<double>(sorted.size() - 1) * (percent / 100);
  const auto below = static_cast<size_t>(place);
  const double low = sorted[below];
  const double high = sorted[std::min(below + 1, sorted.size() - 1)];
  const double share = place - std::floor(place);
  return share < 0.5 ? low + (high - low) * share : high - (high - low) * (1 - share);
}

}  // namespace scpipe
