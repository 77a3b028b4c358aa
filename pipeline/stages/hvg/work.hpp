#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/engine/step.hpp"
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

// The flavor pearson_residuals takes the variance of each gene's clipped residuals from a model in
// which it has the same share of every cell's counts. This goes beside the step that takes each
// batch's moments, and finds each cell's total.
std::unique_ptr<Step> total_cells(const Settings& settings, Work& work);

// The second pass.
std::unique_ptr<Step> rate_residuals(const Settings& settings, Work& work);
Memory residual_memory(int64_t genes, int64_t groups);

}  // namespace scpipe::hvg
