#pragma once

#include <cstdint>

#include "core/random.hpp"
#include "kernels/math/fixed_point.hpp"

// What k-means does with one point. Both back ends compile this.
namespace scpipe {

// Consecutive points and their k-means state, in a back end's memory.
struct Points {
  const float* coordinates = nullptr;  // count x dims
  uint32_t count = 0;
  int32_t dims = 0;
  uint32_t first_position = 0;  // among all ranks' points
  float* nearest = nullptr;     // the squared distance to the nearest centre
  int32_t* labels = nullptr;    // -1 before the first assignment
  // Powers of two that turn coordinates and squared distances into integers whose sums can't wrap.
  double coordinate_scale = 1;
  double distance_scale = 1;
};

struct Centres {
  const float* coordinates = nullptr;  // count x dims
  int32_t count = 0;
};

// The layout of what an assignment changed, as integers.
struct Tally {
  static constexpr size_t kMoved = 0;    // points whose label changed
  static constexpr size_t kInertia = 1;  // the sum of all scaled squared distances
  // A cluster has the change in its number of points, then in each scaled coordinate's sum.
  SCPIPE_SHARED static size_t cluster(int32_t label, int32_t dims) {
    return 2 + static_cast<size_t>(label) * (dims + 1);
  }
};

SCPIPE_SHARED int64_t to_fixed(float value, double scale) {
  double scaled = value * scale;
  return fixed_point::take_digit(scaled, 1);
}

constexpr int64_t kNoTicket = INT64_MAX;

// The point with the lowest ticket wins a draw. Racing exponential clocks picks each point with a
// chance in proportion to `weight`, and needs only a minimum, whose order doesn't matter. Key 0
// picks the heaviest point instead.
SCPIPE_SHARED int64_t ticket(uint64_t key, int32_t draw, uint32_t position, float weight) {
  const double clock =
      key == 0 ? 1 : -log_one_plus(-random_uniform(random_bits(key, draw), position));
  // Positive doubles order as their bits do; the low half makes room for the position.
  const uint64_t time = same_bits<uint64_t>(clock / weight) >> 32 << 32;
  return weight > 0 ? static_cast<int64_t>(time | position) : kNoTicket;
}

SCPIPE_SHARED uint32_t ticket_holder(int64_t winning_ticket) {
  return static_cast<uint32_t>(winning_ticket);
}

}  // namespace scpipe
