#include "pipeline/stages/score_genes/scoring.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "kernels/backend/exact_sums.hpp"

namespace scpipe::score {

// Each gene's total over the cells, for all the stages that score the same values.
struct GeneTotals {
  Reading reading;
  std::vector<double> by_column;
};

namespace {

class SumGenes final : public Step {
 public:
  explicit SumGenes(std::shared_ptr<GeneTotals> totals) : totals_(std::move(totals)) {}

  const std::shared_ptr<GeneTotals>& totals() const { return totals_; }

  std::vector<View> prepare(Analysis& analysis) override {
    split_ = analysis.measured(totals_->reading).without_background();
    sums_.emplace(analysis.backend, split_.rest.columns());
    return {split_.rest};
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    visit.lane().gene_sums(visit.rows(views[0]), nullptr, {.sum = true}, sums_->target());
  }

  void finish(Analysis& analysis) override {
    totals_->by_column = sums_->reduce();
    const auto cells = static_cast<double>(analysis.count_cells(split_.rest));
    for (size_t column = 0; column < split_.background.size(); ++column) {
      totals_->by_column[column] += cells * split_.background[column];
    }
  }

 private:
  std::shared_ptr<GeneTotals> totals_;
  View::Split split_;
  std::optional<ExactSums> sums_;
};

struct Request {
  std::string stage;
  std::string column;
  const GeneListOption& list;
  const GeneListOption& pool;
  ControlRule rule;
  const GeneTotals& totals;
};

// The listed genes are divided by their number and the controls by minus theirs, so a cell's score
// is the sum of its row.
class Score final : public Step {
 public:
  explicit Score(Request request) : request_(std::move(request)) {}

  std::vector<View> prepare(Analysis& analysis) override {
    const View view = analysis.measured(request_.totals.reading);
    const std::vector<int32_t> listed =
        request_.list.columns_in(view, analysis.var.index, request_.stage);
    const std::vector<int32_t> controls = choose_controls(view, analysis.var.index, listed);
    log::info("{}: {} has {} and {}", request_.stage, request_.column,
              plural(std::ssize(listed), "gene"), plural(std::ssize(controls), "control"));

    std::vector<double> divisors(view.columns(), 1);
    Mask used(analysis.all_genes());
    const auto use = [&](const std::vector<int32_t>& columns, double sign) {
      for (const int32_t column : columns) {
        divisors[column] = sign * static_cast<double>(columns.size());
        used[view.genes()->gene_of[column]] = 1;
      }
    };
    use(listed, 1);
    use(controls, -1);
    const View::Split split = view.divide_by_gene(divisors).where_gene(used).without_background();
    background_ = std::accumulate(split.background.begin(), split.background.end(), 0.0);
    scores_ = analysis.add_obs(request_.column, DType::f64);
    return {split.rest};
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    const auto sums = visit.lane().cell_sums(visit.rows(views[0]));
    for (size_t slot = 0; slot < sums.size(); ++slot) {
      scores_->values.as<double>()[visit.cell(slot)] = sums[slot].total + background_;
    }
  }

 private:
  std::vector<int32_t> choose_controls(const View& view, const Strings& gene_names,
                                       const std::vector<int32_t>& listed) const {
    std::vector<int32_t> pool(view.columns());
    std::iota(pool.begin(), pool.end(), 0);
    if (request_.pool.is_given()) pool = request_.pool.columns_in(view, gene_names, request_.stage);
    std::vector<bool> in_pool(view.columns());
    for (const int32_t column : pool) in_pool[column] = true;
    for (const int32_t column : listed) {
      if (in_pool[column]) continue;
      throw UserError("{}: gene_pool lacks '{}' of {}, which is then in no bin; add it to the pool",
                      request_.stage, gene_names[view.genes()->gene_of[column]],
                      request_.list.option());
    }

    Controls controls = draw_controls(request_.totals.by_column, pool, listed, request_.rule);
    if (controls.columns.empty()) {
      throw UserError("{}: no control gene is left for {}; lower n_bins, widen gene_pool{}",
                      request_.stage, request_.list.option(),
                      request_.rule.ctrl_as_ref ? ", or set ctrl_as_ref: false" : "");
    }
    if (controls.empty_bins > 0) {
      log::warn("{}: the genes of {} leave no control in {}; lower n_bins, or widen gene_pool",
                request_.stage, request_.list.option(), plural(controls.empty_bins, "bin"));
    }
    return std::move(controls.columns);
  }

  Request request_;
  double background_ = 0;
  std::shared_ptr<Column> scores_;
};

}  // namespace

void Scoring::declare(Options& options) {
  options.add("ctrl_as_ref", rule_.ctrl_as_ref,
              "Draw the controls from whole bins and then drop the listed genes; false drops them "
              "first");
  pool_.declare(options, "The genes to bin and draw controls from, with all listed ones")
      .by_default("all genes");
  options.add("n_bins", rule_.n_bins, "Bins of mean expression").at_least(2);
  options.add("random_state", rule_.random_state, "The seed, which draws scanpy's own controls")
      .at_least(0)
      .at_most(UINT32_MAX);
  values_.declare(options);
  values_.declare_use_raw(options);
}

std::vector<std::filesystem::path> Scoring::inputs(std::vector<const GeneListOption*> lists) const {
  lists.push_back(&pool_);
  std::vector<std::filesystem::path> files;
  for (const GeneListOption* list : lists) {
    if (!list->file().empty()) files.push_back(list->file());
  }
  return files;
}

void Scoring::plan(Plan& plan) {
  pool_.plan(plan);
  values_.plan(plan);
  const auto* earlier = plan.still_valid<SumGenes>();
  if (earlier != nullptr && earlier->totals()->reading.reads_alike(values_.reading())) {
    totals_ = earlier->totals();
    return;
  }
  totals_ = std::make_shared<GeneTotals>(GeneTotals{values_.reading()});
  plan.add(std::make_unique<SumGenes>(totals_),
           {.visits = Schedule::Visits::matrix, .ends_pass = true});
}

void Scoring::add_score(Plan& plan, const GeneListOption& list, const std::string& column,
                        int64_t ctrl_size) {
  Request request{stage_, column, list, pool_, rule_, *totals_};
  request.rule.ctrl_size = ctrl_size;
  plan.add(std::make_unique<Score>(std::move(request)), {.visits = Schedule::Visits::matrix});
  plan.makes_obs(column, DType::f64);
}

std::string Scoring::describe_controls(int64_t ctrl_size) const {
  return fmt::format("up to {} control genes from each matching one of {} expression bins",
                     ctrl_size, rule_.n_bins);
}

}  // namespace scpipe::score
