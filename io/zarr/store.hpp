#pragma once

#include "io/tree/node.hpp"

namespace scpipe::zarr {

// Whether the folder is a group or an array, of version 2 or 3.
bool is_node(const std::filesystem::path& folder);

// With `empty_chunks`, a missing chunk of the counts or the names holds zeros, and is no damage.
tree::NodePtr open_store(const std::filesystem::path& folder, bool empty_chunks);

// The folder, and a few files in it that change with the matrix.
std::vector<std::filesystem::path> metadata_files(const std::filesystem::path& folder);

}  // namespace scpipe::zarr
