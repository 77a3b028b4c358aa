
#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/engine/stage.hpp"
#include "pipeline/methods/cluster_labels.hpp"
#include "pipeline/methods/gene_mask.hpp"
#include "pipeline/methods/logistic/regression.hpp"
#include "pipeline/methods/value_choice.hpp"
#include "pipeline/stages/rank_genes_groups/logreg.hpp"
#include "pipeline/stages/rank_genes_groups/means.hpp"
#include "pipeline/stages/rank_genes_groups/wilcoxon.hpp"

namespace scpipe {
namespace markers {
namespace {

class TestGenes final : public Step {
 public:
  TestGenes(const Settings& settings, const ValueChoice& values)
      : settings_(settings), values_(values) {}

  std::vector<View> prepare(Analysis& analysis) override {
    analysis.named_genes_are_of_raw |= values_.reads_raw() && !settings_.writes_table();
    lineup_.emplace(analysis, settings_, values_to_test(analysis));
    findings_.emplace(analysis, settings_, *lineup_);
    return begin(0, analysis);
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    means_->visit(visit, views[0]);
    if (wilcoxon_) wilcoxon_->visit(visit, views[1]);
  }

  void finish(Analysis& analysis) override {
    for (int64_t done = end(analysis); done < std::ssize(lineup_->tests()); done = end(analysis)) {
      std::vector<BoundView> views;
      for (View& view : begin(done, analysis))
        views.emplace_back(std::move(view), analysis.backend);
      analysis.store.for_each_block(contrast_.pass, [&](Visit& one) { visit(one, views); });
    }
    findings_->publish();
  }

 private:
  std::vector<View> begin(int64_t first, Analysis& analysis) {
    contrast_ = lineup_->contrast(
        {first, std::min(std::ssize(lineup_->tests()), first + findings_->tests_at_once())});
    findings_->begin(contrast_);
    means_.emplace(analysis, settings_, contrast_, values_.reading().content);
    if (settings_.is_wilcoxon()) wilcoxon_.emplace(analysis, settings_, contrast_);
    return {means_->view(), contrast_.view};
  }

  // Returns how many tests are done.
  int64_t end(Analysis& analysis) {
    means_->finish(*findings_);
    means_.reset();
    if (wilcoxon_) wilcoxon_->finish(*findings_);
    if (settings_.is_logreg()) score_by_regression(analysis, contrast_, *findings_);
    findings_->end();
    return contrast_.first_test + std::ssize(contrast_.tested);
  }

  View values_to_test(const Analysis& analysis) const {
    View view = masked(analysis.measured(values_.reading()), analysis.var, settings_.mask_var);
    if (view.columns() == 0) {
      throw UserError("rank_genes_groups: no gene is left to test; loosen {}",
                      settings_.mask_var ? "mask_var" : "the filters");
    }
    return view;
  }

  const Settings& settings_;
  const ValueChoice& values_;
  std::optional<Lineup> lineup_;
  Contrast contrast_;
  std::optional<Findings> findings_;
  std::optional<Means> means_;
  std::optional<Wilcoxon> wilcoxon_;
};

class RankGenesGroups final : public Stage {
 public:
  void declare(Options& options) override {
    options
        .add("groupby", settings_.groupby,
             "The obs column with each cell's group, or several whose values are joined by _")
        .required();
    options.add(
        "within", settings_.within,
        "Obs columns, such as the cell line, within whose values each test is made; needs path");
    options
        .add("path", settings_.path, "One long table in place of those in uns: CSV, TSV or parquet")
        .output();
    options.add("groups", settings_.groups,
                "The groups to test; the others still count among the rest");
    options.add("reference", settings_.reference,
                "The group to compare each with, or rest for all other cells");
    options.add("method", settings_.method, "The test")
        .one_of({"t-test", "t-test_overestim_var", "wilcoxon", "logreg"});
    options.add("n_genes", settings_.n_genes, "How many of each group's top genes to list")
        .at_least(1)
        .by_default("all");
    options.add("rankby_abs", settings_.rankby_abs, "Order by the score's size, not its sign");
    options.add("pts", settings_.pts, "Add the share of cells that express each gene");
    options.add("corr_method", settings_.corr_method, "How p-values are adjusted for many genes")
        .one_of({"benjamini-hochberg", "bonferroni"});
    options.add("tie_correct", settings_.tie_correct, "Allow for ties in Wilcoxon's variance");
    options.add("mask_var", settings_.mask_var, "A boolean var column of the genes to test");
    options.add("key_added", settings_.key_added, "The key in uns")
        .by_default("rank_genes_groups, or with path rank_genes_groups_table");
    values_.declare(options);
    values_.declare_use_raw(options);
  }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    values_.check(node, mistakes);
    const auto refuse = [&](const char* option, const std::string& message) {
      mistakes.add(node.place_of(option), "rank_genes_groups: " + message);
    };
    if (node.find("groupby") != nullptr && settings_.groupby.empty())
      refuse("groupby", "groupby must name an obs column");
    if (const std::string fault = fault_of_table_path(settings_.path); !fault.empty())
      refuse("path", fault);
    if (!settings_.within.empty() && !settings_.writes_table())
      refuse("within", "scanpy's tables have no place for within; add a path, such as de.parquet");
    if (!settings_.within.empty() && settings_.is_logreg())
      refuse("within", "logreg is one fit of all cells; choose another method for within");
    settings_.key_added = settings_.key();
    if (settings_.has_reference() && settings_.groups == std::vector{settings_.reference}) {
      mistakes.add(node.place_of("groups"),
                   "rank_genes_groups: groups has only the reference; name a group to test");
    }
  }

  void plan(Plan& plan) override {
    values_.plan(plan);
    if (const Content& content = values_.reading().content;
        content.is_scaled() && values_.name() != "unscaled") {
      plan.warn(
          "values",
          "scaled values have no fold changes, so those are NaN; set values to unscaled for them");
    } else if (content.kind == ValueKind::counts && content.lacks().empty()) {
      plan.warn("values",
                "it compares the counts as they are, deep cells and shallow alike; normalize_total "
                "and log1p usually come first");
    }
    if (settings_.groupby.empty()) return;
    const int64_t groups = check_groups(plan);
    for (const std::string& name : settings_.within) {
      plan.need_obs("within", name);
      if (contains(settings_.groupby, name))
        plan.mistake("within", fmt::format("'{}' is in groupby too; leave it out of one", name));
      if (contains(std::array{"group", "names", "scores"}, name))
        plan.mistake("within", fmt::format("the table has a '{}' of its own; rename obs's", name));
    }
    constexpr int64_t kGroupsInAPass = 128;
    need_gene_mask(plan, settings_.mask_var);
    plan.add(std::make_unique<TestGenes>(settings_, values_),
             {.visits = Schedule::Visits::matrix,
              .starts_pass = true,
              .ends_pass = true,
              .iterates =
                  !settings_.is_t_test() || groups > kGroupsInAPass || !settings_.within.empty()});
    plan.holds_for_each_cell<int32_t, int32_t, int32_t, Mask::value_type>();
    plan.works_in(least_memory(plan.forecast, groups));
    plan.holds(
        Findings::tables_memory(settings_, groups, plan.forecast.most_genes, plan.forecast.ranks));
    Product product{.kind = settings_.writes_table() ? Product::Kind::uns : Product::Kind::markers,
                    .uns = settings_.key(),
                    .params = {{"groupby", Element::text(settings_.column())},
                               "reference",
                               "method",
                               "corr_method",
                               {"use_raw", Element::scalar(false)},
                               {"layer", Element()}}};
    if (settings_.writes_table()) product.params.emplace_back("path");
    if (!settings_.within.empty()) product.params.emplace_back("within");
    plan.makes(std::move(product));
    plan.describe(sentence());
  }

 private:
  // Returns how many groups will be tested, or a guess.
  int64_t check_groups(Plan& plan) const {
    constexpr int64_t kUsualGroups = 32;
    if (settings_.groupby.size() > 1) {
      for (const std::string& name : settings_.groupby) plan.need_obs("groupby", name);
      if (!settings_.writes_table() && !plan.forecast.obs.find(settings_.column())) {
        plan.makes(
            {.name = settings_.column(),
             .like = Column::categorical(Array::zeros(DType::i32, {0}), Column::of_text({}))});
      }
      return settings_.takes_all_groups() ? kUsualGroups : std::ssize(settings_.groups);
    }
    const auto column = need_labels(plan, "groupby", settings_.groupby[0]);
    if (column && column->kind == Column::Kind::numeric && !is_float(column->values.type) &&
        !settings_.writes_table()) {
      plan.warn("groupby", fmt::format("obs's column '{}' is not categorical, so scanpy's plots of "
                                       "the markers need astype(str).astype('category') on it",
                                       settings_.column()));
    }
    // A stage may find its categories only as it runs.
    std::vector<std::string> known;
    for (size_t code = 0; column && column->categories && code < column->categories->size();
         ++code) {
      known.push_back(column->categories->to_text(code));
    }
    const auto need = [&](const char* option, const std::string& name) {
      if (known.empty() || contains(known, name)) return;
      plan.mistake(option, no_such_group(settings_, name, known));
    };
    if (settings_.has_reference()) need("reference", settings_.reference);
    if (settings_.takes_all_groups()) return known.empty() ? kUsualGroups : std::ssize(known);
    for (const std::string& name : settings_.groups) need("groups", name);
    return std::ssize(settings_.groups);
  }

  Memory least_memory(const Forecast& forecast, int64_t groups) const {
    Memory work = Means::least_memory(settings_, groups + 3, forecast.most_genes);
    if (settings_.is_logreg())
      work = work.at_least(logistic::Regression::least_memory(forecast.most_genes, groups, 1));
    if (settings_.is_wilcoxon()) {
      work = work + Wilcoxon::least_memory(forecast.most_cells, forecast.ranks);
      work.device += forecast.local_cells * int64_t{sizeof(int32_t)};
    }
    work.host +=
        Findings::least_memory(settings_, groups, forecast.most_genes, forecast.ranks).host;
    return work;
  }

  std::string sentence() const {
    std::string test = "Welch's t-test";
    if (settings_.method == "t-test_overestim_var") test += " with an overestimated variance";
    if (settings_.is_wilcoxon()) {
      test = fmt::format("Wilcoxon's rank-sum test {} tie correction",
                         settings_.tie_correct ? "with" : "without");
    }
    if (settings_.is_logreg()) {
      return fmt::format(
          "Marker genes of the groups in {} were ranked by their coefficients in a "
          "multinomial logistic regression.",
          fmt::join(settings_.groupby, " and "));
    }
    return fmt::format(
        "Marker genes of the groups in {} were ranked against {}{} by {}, and p-values were "
        "adjusted "
        "by the {} method.",
        fmt::join(settings_.groupby, " and "),
        settings_.has_reference() ? "group " + settings_.reference : "all other cells",
        settings_.within.empty()
            ? ""
            : fmt::format(" within each {}", fmt::join(settings_.within, " and ")),
        test, settings_.corr_method == "bonferroni" ? "Bonferroni" : "Benjamini-Hochberg");
  }

  Settings settings_;
  ValueChoice values_{"unscaled"};
};

}  // namespace
}  // namespace markers

std::unique_ptr<Stage> make_rank_genes_groups() {
  return std::make_unique<markers::RankGenesGroups>();
}

}  // namespace scpipe
