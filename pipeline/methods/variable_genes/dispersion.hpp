#pragma once

#include <string_view>
#include <vector>

#include "pipeline/methods/variable_genes/settings.hpp"

namespace scpipe::hvg {

struct Gene {
  double mean = 0;
  double dispersion = 0;
  double normalised = 0;
  bool chosen = false;
};

// The seurat and cell_ranger flavors: each gene's dispersion against those of genes with a similar
// mean. Genes that are left out as unexpressed have zeros.
std::vector<Gene> rate_by_dispersion(const Batch& batch, const Settings& settings);

// Merges the batches' ratings as they come.
class DispersionTally {
 public:
  void add(const std::vector<Batch>& batches, const Settings& settings, int threads);
  // `names` has each column's gene, since scanpy breaks ties between batches by name.
  Results results(const std::vector<std::string_view>& names, const Settings& settings) const;

 private:
  double batches_ = 0;
  std::vector<Gene> sums_, counts_;  // of the values that aren't NaN
  std::vector<double> votes_;
};

}  // namespace scpipe::hvg
