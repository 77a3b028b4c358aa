#pragma once

#include "io/hdf5/node.hpp"
#include "io/shard.hpp"

namespace scpipe {

bool is_h5ad(const hdf5::Node& root);
std::unique_ptr<Shard> open_h5ad(const hdf5::Node& root, const ReadOptions& options);

}  // namespace scpipe
