#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/engine/step.hpp"
#include "pipeline/methods/variable_genes/dispersion.hpp"
#include "pipeline/methods/variable_genes/settings.hpp"
#include "pipeline/stages/hvg/variance.hpp"

namespace scpipe::hvg {

// What the stage's steps share. They rate a wave of the batches at a time, so that the tables for
// each batch and gene take a bounded memory. The first wave has the planned passes.
struct Work {
  std::optional<Groups> all_groups;
  Range wave;  // among those
  // The wave's own, numbered from 0. Only the last wave has the cells without a label.
  std::optional<Groups> groups;
  std::vector<Batch> batches;
  bool has_batches = false;

  Moments all_cells;
  DispersionTally dispersions;
  VarianceTally variances;
  View::Numbers cell_totals;  // for pearson_residuals

  static int64_t most_in_a_wave(int64_t genes) { return divide_up(int64_t{1} << 22, genes); }
  const Groups* grouping() const { return groups ? &*groups : nullptr; }
  bool is_last_wave() const { return !all_groups || wave.end + 1 == all_groups->count(); }
  // Moves on to the next so many of `all_groups`.
  void start_wave(int64_t count);
};

// What the steps reserve for a wave of so many batches.
Memory wave_memory(const Settings& settings, int64_t genes, int64_t batches);
// Those that rate the next wave, with a pass for each.
std::vector<std::unique_ptr<Step>> rating_steps(const Settings& settings, Work& work);
// The last step, which visits nothing unless there are further waves.
std::unique_ptr<Step> conclusion(const Settings& settings, Work& work);

// Writes the results to var and uns, and takes the subset if that was asked for.
void record(Analysis& analysis, Work& work, const Settings& settings);

// The flavor pearson_residuals takes the variance of each gene's clipped residuals from a model in
// which it has the same share of every cell's counts. This goes beside the step that takes each
// batch's moments, and finds each cell's total.
std::unique_ptr<Step> total_cells(const Settings& settings, Work& work);

// The second pass.
std::unique_ptr<Step> rate_residuals(const Settings& settings, Work& work);
Memory residual_memory(int64_t genes, int64_t groups);

}  // namespace scpipe::hvg
