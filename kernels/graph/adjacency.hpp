#pragma once

#include "kernels/backend/team.hpp"
#include "kernels/math/atomics.hpp"
#include "kernels/math/element_maths.hpp"

namespace scpipe::graph {

constexpr int32_t kNone = -1;

// An undirected graph with positive integer weights, so that sums are exact in any order. Each edge
// stands in the rows of both its ends. Loops stand in no row, and count only towards the strengths.
struct Adjacency {
  const int64_t* offsets;
  const int32_t* neighbours;
  const int64_t* weights;
  const int64_t* strengths;  // a node's weights, added up

  SCPIPE_SHARED int64_t degree(size_t node) const { return offsets[node + 1] - offsets[node]; }
  // Calls visit(neighbour, weight) for a team member's share of the node's edges.
  template <typename Visit>
  SCPIPE_SHARED void share(size_t node, int member, Visit visit) const {
    const int64_t end = offsets[node + 1];
    for (int64_t edge = offsets[node] + member; edge < end; edge += team::kSize) {
      visit(neighbours[edge], weights[edge]);
    }
  }
};

// For a place that several threads may give the same value.
template <typename T>
SCPIPE_SHARED void store_alike(T* place, std::type_identity_t<T> value) {
#ifdef __CUDA_ARCH__
  *place = value;
#else
  __atomic_store_n(place, value, __ATOMIC_RELAXED);
#endif
}

}  // namespace scpipe::graph
