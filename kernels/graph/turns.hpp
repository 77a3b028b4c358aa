#pragma once

#include "core/random.hpp"
#include "kernels/graph/adjacency.hpp"

namespace scpipe::graph {

// Lists the nodes whose marks were set, from the marks' exclusive sum.
struct ListMarked {
  const int64_t* places;
  int32_t* queue;

  SCPIPE_SHARED void operator()(size_t node) const {
    if (places[node + 1] != places[node]) queue[places[node]] = static_cast<int32_t>(node);
  }
};

// The nodes of a queue that act at the same time: a random one of every `turns` in a row.
struct Turn {
  const int32_t* queue;
  size_t queued;
  uint64_t key;
  uint32_t turns;  // a power of two
  uint32_t turn;
  // A node with more edges doesn't act, as it would hold up every turn; its neighbours come to it.
  int64_t most_edges;

  // Or kNone.
  SCPIPE_SHARED int32_t node(size_t task) const {
    const size_t place = task * turns + ((turn + random_bits(key, task)) & (turns - 1));
    return place < queued ? queue[place] : kNone;
  }
};

}  // namespace scpipe::graph
