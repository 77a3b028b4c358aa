#include "kernels/backend/exact_sums.hpp"
#include "pipeline/methods/filter_rules.hpp"

namespace scpipe {
namespace {

class KeepGenes final : public Step {
 public:
  explicit KeepGenes(const FilterRules& rules) : rules_(rules) {}

  std::vector<View> prepare(Analysis& analysis) override {
    std::vector<View> views = rules_.views(analysis);
    for (const View& view : views) sums_.emplace_back(analysis.backend, view.columns());
    return views;
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    for (size_t i = 0; i < views.size(); ++i) {
      visit.lane().gene_sums(visit.rows(views[i]), nullptr, {.sum = true}, sums_[i].target());
    }
  }

  void finish(Analysis& analysis) override {
    const View before = analysis.view_of(rules_.candidates());
    Mask keep = before.genes()->mask();
    const auto apply = [&](ExactSums& sums, const FilterRules::Bounds& bounds,
                           const std::string& name, DType type) {
      const std::vector<double> values = sums.reduce();
      analysis.set_var(name, before, values, type);
      for (size_t column = 0; column < values.size(); ++column) {
        if (!bounds.admit(values[column])) keep[before.genes()->gene_of[column]] = 0;
      }
    };
    if (rules_.total().any()) apply(sums_.front(), rules_.total(), "n_counts", DType::f64);
    if (rules_.detected().any()) {
      apply(sums_.back(), rules_.detected(), rules_.detected_name(), DType::i64);
    }
    for (const Condition::Test& test : rules_.tests(analysis.var))
      test({0, analysis.all_genes()}, keep);
    analysis.view = analysis.view.where_gene(keep);
    for (size_t gene = 0; rules_.candidates().has_raw_genes && gene < analysis.only_in_raw.size();
         ++gene) {
      analysis.only_in_raw[gene] &= keep[gene];
    }
    if (analysis.view.columns() == 0) rules_.fail_as_empty(before.columns());
  }

 private:
  const FilterRules& rules_;
  std::vector<ExactSums> sums_;
};

class FilterGenes final : public Stage {
 public:
  void declare(Options& options) override { rules_.declare(options); }
  void check(const ConfigNode& node, Mistakes& mistakes) override { rules_.check(node, mistakes); }

  void plan(Plan& plan) override {
    rules_.plan(plan);
    plan.add(
        std::make_unique<KeepGenes>(rules_),
        {.visits = rules_.reads_matrix() ? Schedule::Visits::matrix : Schedule::Visits::nothing,
         .ends_pass = true});
    plan.changes_shape();
  }

 private:
  FilterRules rules_{FilterRules::Axis::genes};
};

}  // namespace

std::unique_ptr<Stage> make_filter_genes() {
  return std::make_unique<FilterGenes>();
}

}  // namespace scpipe
