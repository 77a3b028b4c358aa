#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "pipeline/engine/stage.hpp"
#include "pipeline/methods/variable_genes/dispersion.hpp"
#include "pipeline/stages/hvg/variance.hpp"
#include "pipeline/stages/hvg/work.hpp"

namespace scpipe {
namespace hvg {
namespace {

View values_to_rate(const Analysis& analysis, const Settings& settings) {
  const View view = analysis.measured(settings.reading);
  return settings.flavor == "seurat" ? view.expm1(settings.reading.content.log_of_base) : view;
}

// Beside the second pass's sums, seurat_v3 holds the first one's moments, and for each batch the
// deviations and the caps in the view's table and in the back end's.
Memory tables_of(const Settings& settings, int64_t genes, int64_t batches) {
  const bool is_capped = settings.on_counts() && !settings.on_residuals();
  const int64_t table = is_capped ? genes * batches * int64_t{sizeof(double)} : 0;
  return {.host = 6 * table, .device = table};
}

// Takes each batch's moments, which is all that the flavors by dispersion need.
class RateGenes final : public Step {
 public:
  RateGenes(const Settings& settings, Work& work) : settings_(settings), work_(work) {}

  std::vector<View> prepare(Analysis& analysis) override {
    if (settings_.batch_key) {
      work_.groups = Groups::by(*analysis.obs.find(*settings_.batch_key), analysis.ranks);
    }
    return {
        moments_.emplace(analysis, values_to_rate(analysis, settings_), work_.grouping()).view()};
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    moments_->visit(visit, views[0]);
  }

  void finish(Analysis& analysis) override {
    sort_into_batches(moments_->reduce(analysis.ranks));
    moments_.reset();
    if (settings_.on_counts()) return;
    std::vector<std::string_view> names;
    const View rated = analysis.measured(analysis.view);
    for (const int32_t gene : rated.genes()->gene_of) names.push_back(analysis.var.index[gene]);
    record(analysis, by_dispersion(work_.batches, names, settings_), settings_);
    work_ = {};
  }

 private:
  void sort_into_batches(std::vector<Moments> groups) {
    work_.all_cells = groups[0];
    for (size_t group = 1; group < groups.size(); ++group) work_.all_cells.add(groups[group]);
    if (work_.groups) {
      if (const int64_t unlabelled = groups.back().cells; unlabelled > 0) {
        log::warn("highly_variable_genes: {} cells have no '{}', and are in no batch",
                  with_commas(unlabelled), *settings_.batch_key);
      }
      groups.pop_back();
    }
    for (size_t group = 0; group < groups.size(); ++group) {
      if (groups[group].cells == 0) continue;
      const std::string in_batch =
          work_.groups ? fmt::format(" in batch '{}'", work_.groups->names[group]) : "";
      if (groups[group].cells == 1) {
        throw UserError(
            "highly_variable_genes: there is only 1 cell{}, so no gene has a variance{}", in_batch,
            work_.groups ? "; drop that batch with filter_cells, or merge it with another" : "");
      }
      work_.batches.push_back({static_cast<int32_t>(group), in_batch, std::move(groups[group])});
    }
    if (work_.batches.empty()) {
      throw UserError("highly_variable_genes: no cell has a batch; choose another batch_key");
    }
  }

  const Settings& settings_;
  Work& work_;
  std::optional<GeneMoments> moments_;
};

// The second pass of the seurat_v3 flavors, over counts capped for each batch and gene.
class RateCappedGenes final : public Step {
 public:
  RateCappedGenes(const Settings& settings, Work& work) : settings_(settings), work_(work) {}

  std::vector<View> prepare(Analysis& analysis) override {
    const View counts = analysis.measured(settings_.reading);
    const size_t columns = counts.columns();
    room_ = analysis.store.reserve(
        tables_of(settings_, analysis.all_genes(), std::ssize(work_.batches)),
        "capping each gene in each batch");
    deviations_.resize(work_.batches.size());
    std::vector<double> all_caps(columns * (work_.groups ? work_.groups->count() : 1));
    parallel_for(work_.batches.size(), analysis.threads, [&](size_t index, int) {
      const Batch& batch = work_.batches[index];
      deviations_[index] = expected_deviations(batch, settings_);
      const std::vector<double> own = caps(batch, deviations_[index]);
      std::copy(own.begin(), own.end(), &all_caps[batch.group * columns]);
    });
    View::Numbers group_of;
    if (work_.groups) {
      const std::vector<int32_t>& groups = work_.groups->of_cell;
      group_of = std::make_shared<std::vector<double>>(groups.begin(), groups.end());
    }
    const View capped = counts.cap_by_gene(all_caps, group_of);
    return {moments_.emplace(analysis, capped, work_.grouping()).view()};
  }

  void visit(Visit& visit, std::span<const BoundView> views) override {
    moments_->visit(visit, views[0]);
  }

  void finish(Analysis& analysis) override {
    const std::vector<Moments> capped = moments_->reduce(analysis.ranks);
    std::vector<std::vector<double>> variances;
    for (size_t index = 0; index < work_.batches.size(); ++index) {
      const Batch& batch = work_.batches[index];
      variances.push_back(standardised_variances(batch, deviations_[index], capped[batch.group]));
    }
    record(analysis, by_variance(variances, work_.all_cells, settings_), settings_);
    work_ = {};
  }

 private:
  const Settings& settings_;
  Work& work_;
  BlockStore::Reservation room_;
  std::vector<std::vector<double>> deviations_;
  std::optional<GeneMoments> moments_;
};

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
      if (column && column->categories) {
        const auto batches = static_cast<int64_t>(column->categories->size());
        const auto memory = settings_.on_residuals() ? residual_memory : GeneMoments::memory;
        plan.works_in(memory(plan.forecast.most_genes, batches + 1) +
                      tables_of(settings_, plan.forecast.most_genes, batches));
      }
      plan.holds_for_each_cell<int32_t>();
      if (settings_.on_counts()) plan.holds_for_each_cell<double>();
    }
    if (settings_.on_residuals()) {
      plan.add(
          total_cells(settings_, work_),
          {.visits = schedule.visits, .starts_pass = std::exchange(schedule.starts_pass, false)});
      plan.holds_for_each_cell<double>(2);
    }
    plan.add(std::make_unique<RateGenes>(settings_, work_), schedule);
    if (settings_.on_residuals()) {
      plan.add(rate_residuals(settings_, work_), schedule);
    } else if (settings_.on_counts()) {
      plan.add(std::make_unique<RateCappedGenes>(settings_, work_), schedule);
    }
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
