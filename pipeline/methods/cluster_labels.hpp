#pragma once

#include <span>
#include <string>

#include "pipeline/engine/analysis.hpp"

namespace scpipe {

// "0", "1" and so on.
Strings cluster_names(int64_t clusters);

// Sets a categorical column of obs from a label for each of this rank's kept cells, and drops the
// colours, dendrogram and markers of an earlier column of that name.
void set_clusters(Analysis& analysis, const std::string& key, std::span<const int32_t> labels,
                  Strings names);

}  // namespace scpipe
