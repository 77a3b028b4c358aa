#pragma once

#include "pipeline/input/input.hpp"
#include "pipeline/input/results.hpp"

namespace scpipe {

// The results that the input has: as its records describe them, or else as scanpy's keys imply.
// Those that the shards have from separate fits get a fault. `uns` is what the shards agree on.
Results stored_results(const Input& input, const Table& obs, const Table& var, const Mapping& uns);

// For a file without uns["pca"]: tells its X_pca from another fit's, where anything does.
std::string fingerprint_of_axes(Shard& shard);

}  // namespace scpipe
