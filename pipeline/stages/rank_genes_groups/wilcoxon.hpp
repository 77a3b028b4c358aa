#pragma once

#include "kernels/backend/exact_sums.hpp"
#include "pipeline/stages/rank_genes_groups/findings.hpp"

namespace scpipe::markers {

// Wilcoxon's rank-sum test over all cells. One pass counts each gene's entries. Each further pass
// collects those of a batch of genes, and every gene is ranked by one rank.
class Wilcoxon {
 public:
  // For one gene that all of so many cells express.
  static Memory least_memory(int64_t cells, int ranks);

  Wilcoxon(Analysis& analysis, const Settings& settings, const Contrast& contrast);

  // `view` is the contrast's.
  void visit(Visit& visit, const BoundView& view) const;
  // Collective, after a pass of visits.
  void finish(Findings& findings);

 private:
  Analysis& analysis_;
  const Settings& settings_;
  const Contrast& contrast_;
  ExactSums entries_;
};

}  // namespace scpipe::markers
