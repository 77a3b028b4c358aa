#include "kernels/backend/sort_and_scan.hpp"

#include <numeric>

#include "core/random.hpp"
#include "kernels/backend/grid.hpp"
#include "tests/unit/kernels/both_backends.hpp"

namespace scpipe {
namespace {

TEST_ON_BOTH_BACKENDS(sorts, "a sort is stable, and looks only at the bits that it is given") {
  const Grid grid(backend, 2);
  for (const size_t count : {0, 1, 77, 200'001}) {
    for (const int end_bit : {14, 25, 64}) {
      std::vector<uint64_t> keys(count);
      for (size_t i = 0; i < count; ++i) keys[i] = random_bits(count, i) & ~uint64_t{0xFFF000000};
      std::vector<uint32_t> order(count);
      std::iota(order.begin(), order.end(), 0);
      const auto paired = grid.upload(keys);
      const auto alone = grid.upload(keys);
      const auto values = grid.upload(order);
      grid.call(SortByKey{paired.data(), count, values.data(), 3, end_bit});
      grid.call(SortByKey{alone.data(), count, nullptr, 3, end_bit});

      const auto bits = [&](uint32_t i) { return keys[i] << (64 - end_bit) >> (67 - end_bit); };
      std::stable_sort(order.begin(), order.end(),
                       [&](uint32_t a, uint32_t b) { return bits(a) < bits(b); });
      std::vector<uint64_t> sorted(count);
      for (size_t i = 0; i < count; ++i) sorted[i] = keys[order[i]];
      CHECK(grid.download(values) == order);
      CHECK(grid.download(paired) == sorted);
      CHECK(grid.download(alone) == sorted);
    }
  }
}

TEST_ON_BOTH_BACKENDS(scans, "an exclusive sum gives the offsets and the total") {
  const Grid grid(backend, 2);
  const auto values = grid.upload(std::vector<int64_t>{3, 0, int64_t{1} << 40, 2});
  CHECK(grid.call(ExclusiveSum{values.data(), values.size()}) == (int64_t{1} << 40) + 5);
  CHECK(grid.download(values) == std::vector<int64_t>{0, 3, 3, (int64_t{1} << 40) + 3});
  CHECK(grid.call(ExclusiveSum{}) == 0);
}

}  // namespace
}  // namespace scpipe
