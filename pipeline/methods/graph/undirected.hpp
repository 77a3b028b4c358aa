#pragma once

#include <string>

#include "pipeline/methods/graph/graph.hpp"

namespace scpipe::graph {

// A square CSR matrix in back-end memory.
struct SquareMatrix {
  BackendArray<int64_t> offsets;
  BackendArray<int32_t> columns;
  BackendArray<float> values;
};

// The graph of A + A', with weights scaled so that A's largest is up to 2^31. Zeros are no edges,
// and nor is anything that touches a node which `chosen`, unless it is null, has no byte for.
// A negative or non-finite weight is a UserError that starts with `name`.
Graph undirected(const Grid& grid, SquareMatrix matrix, const uint8_t* chosen, bool use_weights,
                 const std::string& name);

}  // namespace scpipe::graph
