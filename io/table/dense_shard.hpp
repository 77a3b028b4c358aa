#pragma once

#include "io/shard.hpp"

namespace scpipe::dense {

// For a file that nobody named: whether its first lines are plainly counts of genes.
bool looks_like_counts(const std::filesystem::path& path);

// A CSV or TSV file with a number for each cell and gene, gzipped or not.
std::unique_ptr<Shard> open_table(const std::filesystem::path& path, const ReadOptions& options);

}  // namespace scpipe::dense
