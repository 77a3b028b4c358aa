#pragma once

#include "io/tree/node.hpp"
#include "io/tree/sink.hpp"

namespace scpipe::output {

// For one rank. `roots` gets a tree for each of `names`, which can be read once the sink is closed.
SinkMaker memory_sink(std::vector<std::filesystem::path> names, std::vector<tree::NodePtr>& roots,
                      Communicator& ranks);

}  // namespace scpipe::output
