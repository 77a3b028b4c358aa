#pragma once

#include <cstdint>

#include "kernels/math/element_maths.hpp"

// Neighbours as integers that order by distance and then by position, and heaps of them.
namespace scpipe::neighbors {

// Beyond any neighbour, though even its squared distance is a finite float.
constexpr uint64_t kNoNeighbor = 0x5E000000FFFFFFFF;

SCPIPE_SHARED uint64_t key_of(float distance, uint32_t position) {
  return uint64_t{same_bits<uint32_t>(distance)} << 32 | position;
}

SCPIPE_SHARED float distance_of(uint64_t key) {
  return same_bits<float>(static_cast<uint32_t>(key >> 32));
}

SCPIPE_SHARED uint32_t position_of(uint64_t key) {
  return static_cast<uint32_t>(key);
}

// Puts `key` in the place of the one at `hole`, in a heap with the largest first.
SCPIPE_SHARED void sink(uint64_t* heap, int64_t size, int64_t hole, uint64_t key) {
  for (int64_t child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
    if (child + 1 < size) child += heap[child + 1] > heap[child] ? 1 : 0;
    if (heap[child] <= key) break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = key;
}

SCPIPE_SHARED void make_heap(uint64_t* keys, int64_t size) {
  for (int64_t parent = size / 2 - 1; parent >= 0; --parent) sink(keys, size, parent, keys[parent]);
}

// Into ascending order.
SCPIPE_SHARED void sort_heap(uint64_t* heap, int64_t size) {
  for (int64_t last = size - 1; last > 0; --last) {
    const uint64_t key = heap[last];
    heap[last] = heap[0];
    sink(heap, last, 0, key);
  }
}

}  // namespace scpipe::neighbors
