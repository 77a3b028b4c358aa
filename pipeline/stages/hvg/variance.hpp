#pragma once

#include <vector>

#include "pipeline/methods/variable_genes/settings.hpp"

// The seurat_v3 flavors: each gene's variance against what a loess fit expects of its mean.
namespace scpipe::hvg {

// For each column, the deviation that the fit expects in this batch.
std::vector<double> expected_deviations(const Batch& batch, const Settings& settings);

// The count above which a gene's values are capped.
std::vector<double> caps(const Batch& batch, const std::vector<double>& deviations);

// The variance of the capped counts, in units of the expected one.
std::vector<double> standardised_variances(const Batch& batch,
                                           const std::vector<double>& deviations,
                                           const Moments& capped);

// Merges the batches' standardised variances, or those of their Pearson residuals, as they come.
class VarianceTally {
 public:
  void add(const std::vector<std::vector<double>>& variances, const Settings& settings,
           int threads);
  Results results(const Moments& all_cells, const Settings& settings);

 private:
  double batches_ = 0;
  std::vector<double> sums_;
  std::vector<std::vector<int32_t>> ranks_;  // in the batches where the gene is in the top
};

}  // namespace scpipe::hvg
