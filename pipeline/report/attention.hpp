#pragma once

#include <string>
#include <vector>

#include "pipeline/report/cell_groups.hpp"

// What a reader should look at first, as sentences.
namespace scpipe::report {

std::vector<std::string> attend_to_samples(const Labels& samples);
// Collective. `samples` may be null.
std::vector<std::string> attend_to_clusters(const CellGroups& clusters, const CellGroups* samples,
                                            const Analysis& analysis);
// Of the entries that ingest has left in `uns`.
std::vector<std::string> attend_to_mappings(const Mapping& uns, int64_t cells);

}  // namespace scpipe::report
