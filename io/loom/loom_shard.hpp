#pragma once

#include "io/tree/node.hpp"

namespace scpipe {

bool is_loom(const tree::Node& root);
std::unique_ptr<Shard> open_loom(const tree::Node& root, const ReadOptions& options);

}  // namespace scpipe
