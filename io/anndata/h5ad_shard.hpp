#pragma once

#include "io/shard.hpp"
#include "io/tree/node.hpp"

namespace scpipe {

bool is_h5ad(const tree::Node& root);
std::unique_ptr<Shard> open_h5ad(const tree::Node& root, const ReadOptions& options);

}  // namespace scpipe
