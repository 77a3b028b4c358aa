#pragma once

#include <array>
#include <mutex>
#include <span>

#include "kernels/math/fixed_point.hpp"

namespace scpipe {

// Adds a block's partial sums to the shared ones, from many threads at once.
class SumAdder {
 public:
  // Adds terms[i] to sum number first + i.
  void add(std::span<const double> terms, fixed_point::Sums sums, size_t first);

  // Adds terms[i] to sum number first + places[i]. The places ascend.
  void add_at(std::span<const int32_t> places, std::span<const double> terms,
              fixed_point::Sums sums, size_t first);

 private:
  // Each guards every 64th stretch of sums; a lock for a stretch is far cheaper than atomics.
  std::array<std::mutex, 64> locks_;
};

}  // namespace scpipe
