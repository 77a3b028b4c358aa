#pragma once

#include "core/random.hpp"
#include "kernels/neighbors/tiles.hpp"

// Ties go to the lower position, so of many copies of a point only the first k are ever anyone's
// neighbours. Without the others, a search takes no longer for them.
namespace scpipe::neighbors {

// For each point.
struct HashPoints {
  Space space;
  uint64_t* hashes;
  uint32_t* positions;

  SCPIPE_SHARED void operator()(size_t position) const {
    uint64_t hash = 0;
    for (int32_t dim = 0; dim < space.dims; ++dim) {
      hash = random_bits(hash, same_bits<uint32_t>(space.row(position)[dim]));
    }
    hashes[position] = hash;
    positions[position] = static_cast<uint32_t>(position);
  }
};

// For each point, after a stable sort by hash: whether k copies come before it.
struct MarkSurplus {
  Space space;
  const uint64_t* hashes;
  const uint32_t* positions;
  size_t k;
  uint8_t* is_surplus;  // by position

  SCPIPE_SHARED void operator()(size_t place) const {
    bool same = place >= k && hashes[place - k] == hashes[place];
    for (int32_t dim = 0; same && dim < space.dims; ++dim) {
      same = space.row(positions[place - k])[dim] == space.row(positions[place])[dim];
    }
    is_surplus[positions[place]] = same ? 1 : 0;
  }
};

}  // namespace scpipe::neighbors
