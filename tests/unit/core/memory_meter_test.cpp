#include "core/memory_meter.hpp"

#include <doctest/doctest.h>

namespace scpipe {
namespace {

TEST_CASE("a meter has room made before it runs out, and not for every allocation") {
  constexpr int64_t kLimit = 1000;
  int64_t taken = 0, measurements = 0;
  MemoryMeter meter;
  meter.watch([&](int64_t coming) {
    ++measurements;
    taken = std::min(taken, kLimit - coming);
    return kLimit - taken - coming;
  });
  for (int allocation = 0; allocation < 120; ++allocation) {
    meter.count(10);
    taken += 10;
    CHECK(taken <= kLimit);
    if (allocation == 80) CHECK(measurements <= 4);
  }
}

}  // namespace
}  // namespace scpipe
