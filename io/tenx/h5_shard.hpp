#pragma once

#include "io/shard.hpp"
#include "io/tree/node.hpp"

namespace scpipe::tenx {

// A Cell Ranger .h5 file, or null if `root` is of another kind.
std::unique_ptr<Shard> open_h5(const tree::Node& root, const ReadOptions& options);

}  // namespace scpipe::tenx
