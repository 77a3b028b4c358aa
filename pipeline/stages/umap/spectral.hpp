#pragma once

#include <vector>

#include "pipeline/methods/graph/graph.hpp"

namespace scpipe::umap {

// A row of `dims` coordinates for each node: the slowest modes of a random walk on each connected
// part, with the parts set side by side. The modes are those of a coarsened graph, solved exactly,
// so no iteration can fail to converge; nodes that were merged share a position.
std::vector<float> spectral_positions(const Grid& grid, const graph::Graph& graph, int dims,
                                      uint64_t key);

}  // namespace scpipe::umap
