#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/math/element_maths.hpp"

// Neighbours as integers that order by squared distance and then by position.
namespace scpipe::neighbors {

SCPIPE_SHARED uint64_t key_of(float square, uint32_t position) {
  return uint64_t{same_bits<uint32_t>(square)} << 32 | position;
}

SCPIPE_SHARED float square_of(uint64_t key) {
  return same_bits<float>(static_cast<uint32_t>(key >> 32));
}

SCPIPE_SHARED uint32_t position_of(uint64_t key) {
  return static_cast<uint32_t>(key);
}

constexpr int32_t kPartialSums = 8;

// The squared distance that chooses the neighbours. Vector units and warps add in this very order.
// The last eight dimensions overlap those before them, so that no load leaves the row.
inline float squared_distance(const float* row, const float* other, int32_t dims) {
  float sums[kPartialSums] = {};
  for (int32_t first = 0; first < dims; first += kPartialSums) {
    const int32_t start = first < dims - kPartialSums ? first : dims - kPartialSums;
    for (int32_t dim = first; dim < start + kPartialSums; ++dim) {
      sums[dim - start] += (row[dim] - other[dim]) * (row[dim] - other[dim]);
    }
  }
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

}  // namespace scpipe::neighbors
