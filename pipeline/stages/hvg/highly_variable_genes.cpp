#include <algorithm>
#include <cmath>

#include "core/log.hpp"
#include "pipeline/engine/stage.hpp"
#include "pipeline/stages/hvg/work.hpp"

namespace scpipe {
namespace hvg {
namespace {

class HighlyVariableGenes final : public Stage {
 public:
  void declare(Options& options) override {
    options
        .add(
            "flavor", settings_.flavor,
            "How genes are rated. seurat and cell_ranger take the dispersion of logged values; the "
            "others read the counts, wherever they stand")
        .one_of({"seurat", "cell_ranger", "seurat_v3", "seurat_v3_paper", "pearson_residuals"});
    options
        .add("n_top_genes", settings_.n_top_genes, "How many to choose, in place of the cut-offs")
        .at_least(1)
        .by_default("none, or 2000 for the flavors that read the counts");
    options.add("min_mean", settings_.min_mean, "The lower cut-off on the mean");
    options.add("max_mean", settings_.max_mean, "The upper cut-off on the mean");
    options.add("min_disp", settings_.min_disp, "The lower cut-off on the normalised dispersion");
    options.add("max_disp", settings_.max_disp, "The upper cut-off on the normalised dispersion");
    options
        .add("span", settings_.span,
             "The share of the genes in each local loess fit, for seurat_v3")
        .above(0)
        .at_most(1);
    options.add("n_bins", settings_.n_bins, "Bins of the mean, for flavor seurat")
        .at_least(1)
        .at_most(1e6);
    options
        .add("theta", settings_.theta,
             "For pearson_residuals: the negative binomial's overdispersion; higher is less")
        .above(0);
    options.add("clip", settings_.clip, "For pearson_residuals: the largest size of a residual")
        .at_least(0)
        .by_default("the square root of the number of cells");
    options.add("chunksize", chunksize_, "Accepted for scanpy's sake: no residual is stored");
    options.add("batch_key", settings_.batch_key,
                "An obs column: choose in each batch, then merge");
    options.add("subset", settings_.subset, "Drop the other genes");
    options.add("filter_unexpressed_genes", settings_.filter_unexpressed_genes,
                "Leave genes without counts out of the bins; always so with batch_key");
    options.add("check_values", settings_.check_values,
                "Warn if a flavor that reads the counts meets fractions");
  }

  void check(const ConfigNode& node, Mistakes& /*mistakes*/) override {
    for (const char* cutoff : {"min_mean", "max_mean", "min_disp", "max_disp"}) {
      if (node.find(cutoff) == nullptr || !(settings_.n_top_genes || settings_.on_counts()))
        continue;
      log::warn("{}: highly_variable_genes ignores {}, since it takes the top n_top_genes",
                node.place_of(cutoff), cutoff);
    }
  }

  void plan(Plan& plan) override {
    Schedule schedule{.visits = Schedule::Visits::matrix, .ends_pass = true};
    plan_values(plan);
    if (settings_.batch_key) {
      const auto column = plan.need_samples("batch_key", *settings_.batch_key);
      schedule.starts_pass = plan.forecast.is_made(column);
      constexpr int64_t kUsualWave = 32;
      const int64_t batches = column && column->categories ? std::ssize(*column->categories) : 1;
      plan.works_in(
          wave_memory(settings_, plan.forecast.most_genes, std::min(batches, kUsualWave)));
      schedule.iterates = batches > kUsualWave;
      plan.holds_for_each_cell<int32_t>(2);
      if (settings_.on_counts()) plan.holds_for_each_cell<double>();
    }
    if (settings_.on_residuals()) {
      plan.add(
          total_cells(settings_, work_),
          {.visits = schedule.visits, .starts_pass = std::exchange(schedule.starts_pass, false)});
      plan.holds_for_each_cell<double>(2);
    }
    for (std::unique_ptr<Step>& step : rating_steps(settings_, work_))
      plan.add(std::move(step), schedule);
    plan.add(conclusion(settings_, work_),
             {.starts_pass = true, .ends_pass = true, .iterates = schedule.iterates});
    plan.describe(method());
    declare_products(plan);
    if (!settings_.subset) return;
    plan.changes_shape();
    plan.values.choose_genes();
  }

 private:
  void plan_values(Plan& plan) {
    settings_.reading = plan.values.to_choose_from("flavor", settings_.on_counts());
    const Content& content = settings_.reading.content;
    if (settings_.flavor == "seurat" && content.kind < ValueKind::logged &&
        content.lacks().empty()) {
      plan.mistake("flavor",
                   "flavor seurat needs logged values, and these were never logged; put log1p "
                   "first, or use flavor seurat_v3");
    } else if (settings_.on_counts() && settings_.check_values &&
               content.kind == ValueKind::counts && !content.is_whole) {
      plan.warn("flavor",
                fmt::format("flavor {} is meant for whole counts, and these have fractions",
                            settings_.flavor));
    }
  }

  std::string method() const {
    const Settings& s = settings_;
    std::string which = fmt::format("The {} most variable genes", with_commas(s.top_on_counts()));
    if (!s.n_top_genes && !s.on_counts()) {
      which = fmt::format("Genes with a mean from {:g} to {:g} and a normalised dispersion {}",
                          s.min_mean, s.max_mean,
                          std::isinf(s.max_disp)
                              ? fmt::format("above {:g}", s.min_disp)
                              : fmt::format("from {:g} to {:g}", s.min_disp, s.max_disp));
    }
    return fmt::format("{} were selected by {}{}.", which,
                       s.on_residuals()
                           ? fmt::format("their Pearson residuals (theta {:g})", s.theta)
                           : fmt::format("the {} method", s.flavor),
                       s.batch_key ? fmt::format(", within each {}", *s.batch_key) : "");
  }

  void declare_products(Plan& plan) const {
    plan.makes({.kind = Product::Kind::gene_choice,
                .name = "highly_variable",
                .like = column_of(DType::boolean),
                .uns = "hvg",
                .entry = Mapping().set("flavor", Element::text(settings_.flavor))});
    plan.makes_var("means", DType::f64);
    plan.makes_var(settings_.on_counts() ? "variances" : "dispersions", DType::f64);
    if (settings_.on_counts()) {
      plan.makes_var(settings_.variance_column(), DType::f64);
      plan.makes_var("highly_variable_rank", DType::f32);
    } else {
      plan.makes_var("dispersions_norm", DType::f32);
    }
    if (settings_.batch_key && (settings_.on_residuals() || !settings_.on_counts())) {
      plan.makes_var("highly_variable_intersection", DType::boolean);
    }
    if (settings_.batch_key) plan.makes_var("highly_variable_nbatches", DType::i64);
    Forecast& forecast = plan.forecast;
    forecast.variable_genes =
        settings_.on_counts() ? settings_.top_on_counts() : settings_.n_top_genes;
    if (settings_.subset) forecast.likely_genes = forecast.variable_genes;
  }

  Settings settings_;
  std::optional<int64_t> chunksize_;
  Work work_;
};

}  // namespace
}  // namespace hvg

std::unique_ptr<Stage> make_highly_variable_genes() {
  return std::make_unique<hvg::HighlyVariableGenes>();
}

}  // namespace scpipe
