#pragma once

#include <optional>
#include <vector>

#include "pipeline/methods/variable_genes/batch.hpp"
#include "pipeline/methods/variable_genes/settings.hpp"

namespace scpipe::hvg {

// What the stage's steps share.
struct Work {
  std::optional<Groups> groups;
  std::vector<Batch> batches;
  Moments all_cells;
  View::Numbers cell_totals;  // for pearson_residuals

  const Groups* grouping() const { return groups ? &*groups : nullptr; }
};

// Writes the results to var and uns, and takes the subset if that was asked for.
void record(Analysis& analysis, const Results& results, const Settings& settings);

}  // namespace scpipe::hvg
