#pragma once

#include "io/shard.hpp"
#include "io/tree/node.hpp"

namespace scpipe::tenx {

// "matrix", or one for each genome; none in a file of another kind.
std::vector<std::string> matrix_groups(const tree::Node& root);

// A Cell Ranger .h5 file, or null if `root` is of another kind.
std::unique_ptr<Shard> open_h5(const tree::Node& root, const ReadOptions& options);

}  // namespace scpipe::tenx
