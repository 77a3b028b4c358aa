#pragma once

#include <span>
#include <string>

#include "pipeline/engine/plan.hpp"

namespace scpipe {

// The label of cells that no name fits.
inline constexpr const char* kUnknown = "unknown";

// Plan::need_obs() for a column that groups the cells. It is a mistake if it holds measurements.
std::shared_ptr<const Column> need_labels(Plan& plan, std::string_view option,
                                          const std::string& name);

// "0", "1" and so on.
Strings cluster_names(int64_t clusters);

// Sets a categorical column of obs from a label for each of this rank's kept cells, and drops the
// colours, dendrogram and markers of an earlier column of that name.
void set_clusters(Analysis& analysis, const std::string& key, std::span<const int32_t> labels,
                  Strings names);
// The same for a whole column, with a warning if obs has one of that name.
void replace_labels(Analysis& analysis, const std::string& stage, const std::string& key,
                    Column column);

}  // namespace scpipe
