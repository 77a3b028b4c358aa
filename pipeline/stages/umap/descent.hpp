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

// A row of `dims` coordinates for each node: the slowest modes of a random walk on each connected
// part, with the parts set side by side. The modes are those of a coarsened graph, solved exactly,
// so no iteration can fail to converge; nodes that were merged share a position.
std::vector<float> spectral_positions(const Grid& grid, const graph::Graph& graph, int dims,
                                      uint64_t key);

}  // namespace scpipe::umap
