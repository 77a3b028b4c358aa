#pragma once

#include "io/shard.hpp"

namespace scpipe {

// Where the maker's table of cells lies beside the matrix at `path`, the same shard with its
// columns in obs and its positions in obsm/spatial.
std::unique_ptr<Shard> with_cell_table(std::unique_ptr<Shard> shard,
                                       const std::filesystem::path& path);

}  // namespace scpipe
