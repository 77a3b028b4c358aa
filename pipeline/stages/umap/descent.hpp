#pragma once

#include <vector>

#include "kernels/graph/layout.hpp"
#include "pipeline/methods/graph/graph.hpp"

namespace scpipe::umap {

struct Descent {
  int dims = 2;
  int64_t epochs = 0;
  double first_step = 1;  // which falls evenly to 0
  graph::Forces forces{};
  uint64_t key = 0;
};

// Lays out the graph from `start`, which has a row for each node, on any scale.
std::vector<float> descend(const Grid& grid, const graph::Graph& graph, std::vector<float> start,
                           const Descent& descent);

}  // namespace scpipe::umap
