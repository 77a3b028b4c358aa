#pragma once

#include "io/tree/node.hpp"

namespace scpipe {

bool is_mudata(const tree::Node& root);
// One modality gives the cells and X. Each other's X is obsm/NAME, with its var in uns/NAME/var.
std::unique_ptr<Shard> open_mudata(const tree::Node& root, const ReadOptions& options);

}  // namespace scpipe
