#pragma once

#include <vector>

#include "pipeline/methods/graph/graph.hpp"

namespace scpipe::leiden {

struct Communities {
  std::vector<int32_t> of_node;
  size_t count = 0;
  double modularity = 0;  // at the resolution
  int64_t iterations = 0;
};

// The Leiden algorithm (Traag, Waltman and van Eck 2019). Every community is connected. With a
// negative number of iterations it goes on until they gain next to nothing.
Communities find_communities(const Grid& grid, const graph::Graph& graph, double resolution,
                             int64_t iterations, uint64_t key);

}  // namespace scpipe::leiden
