#pragma once

#include "pipeline/methods/gene_list.hpp"
#include "pipeline/methods/value_choice.hpp"
#include "pipeline/stages/score_genes/controls.hpp"

namespace scpipe::score {

struct GeneTotals;

// What score_genes and score_genes_cell_cycle share: the options for the controls, and the steps.
class Scoring {
 public:
  explicit Scoring(std::string stage) : stage_(std::move(stage)) {}

  void declare(Options& options);
  void check(const ConfigNode& node, Mistakes& mistakes) { values_.check(node, mistakes); }
  // The files of the pool and of these lists.
  std::vector<std::filesystem::path> inputs(std::vector<const GeneListOption*> lists) const;

  // Adds the step that sums each gene, unless the stage just before summed the same values. So any
  // number of scores in a row take two passes.
  void plan(Plan& plan);
  // After plan(): adds the step that fills obs[column] as it visits. `list` must outlive the run.
  void add_score(Plan& plan, const GeneListOption& list, const std::string& column,
                 int64_t ctrl_size);
  // For the methods: "control genes from ...".
  std::string describe_controls(int64_t ctrl_size) const;

 private:
  std::string stage_;
  ControlRule rule_;
  GeneListOption pool_{"gene_pool", false};
  ValueChoice values_{"unscaled"};
  std::shared_ptr<GeneTotals> totals_;
};

}  // namespace scpipe::score
