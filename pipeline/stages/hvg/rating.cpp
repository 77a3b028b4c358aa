#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "pipeline/stages/hvg/work.hpp"

namespace scpipe::hvg {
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
      if (!work_.all_groups) {
        work_.all_groups = Groups::by(*analysis.obs.find(*settings_.batch_key), analysis.ranks);
      }
      const int64_t genes = analysis.all_genes();
      const Memory each = wave_memory(settings_, genes, 1) - wave_memory(settings_, genes, 0);
      work_.start_wave(
          std::clamp<int64_t>(analysis.how_many_fit(each), 1, Work::most_in_a_wave(genes)));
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
    if (!settings_.on_counts()) work_.dispersions.add(work_.batches, settings_, analysis.threads);
  }

 private:
  void sort_into_batches(std::vector<Moments> groups) {
    work_.batches.clear();
    const bool is_first = work_.wave.begin == 0;
    if (is_first) work_.all_cells = groups[0];
    for (const Moments& group : std::span(groups).subspan(is_first ? 1 : 0))
      work_.all_cells.add(group);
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
    work_.has_batches |= !work_.batches.empty();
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
    std::vector<std::vector<double>> variances(work_.batches.size());
    parallel_for(variances.size(), analysis.threads, [&](size_t index, int) {
      const Batch& batch = work_.batches[index];
      variances[index] = standardised_variances(batch, deviations_[index], capped[batch.group]);
    });
    work_.variances.add(variances, settings_, analysis.threads);
  }

 private:
  const Settings& settings_;
  Work& work_;
  BlockStore::Reservation room_;
  std::vector<std::vector<double>> deviations_;
  std::optional<GeneMoments> moments_;
};

// Runs the steps of the other waves, each over the blocks that have its cells, and records.
class Conclude final : public Step {
 public:
  Conclude(const Settings& settings, Work& work) : settings_(settings), work_(work) {}

  void finish(Analysis& analysis) override {
    while (!work_.is_last_wave()) {
      for (std::unique_ptr<Step>& step : rating_steps(settings_, work_)) {
        run(*std::exchange(step, nullptr), analysis);
      }
    }
    record(analysis, work_, settings_);
    work_ = {};
  }

 private:
  void run(Step& step, Analysis& analysis) const {
    std::vector<BoundView> views;
    for (View& view : step.prepare(analysis)) views.emplace_back(std::move(view), analysis.backend);
    const auto in_wave =
        std::make_shared<Mask>(mapped(work_.grouping()->of_cell, [](int32_t group) -> uint8_t {
          return group == Groups::kLeftOut ? 0 : 1;
        }));
    analysis.store.for_each_block(Pass::of(views[0].view(), in_wave),
                                  [&](Visit& visit) { step.visit(visit, views); });
    step.finish(analysis);
  }

  const Settings& settings_;
  Work& work_;
};

}  // namespace

Memory wave_memory(const Settings& settings, int64_t genes, int64_t batches) {
  const auto memory = settings.on_residuals() ? residual_memory : GeneMoments::memory;
  return memory(genes, batches + 1) + tables_of(settings, genes, batches);
}

std::vector<std::unique_ptr<Step>> rating_steps(const Settings& settings, Work& work) {
  std::vector<std::unique_ptr<Step>> steps;
  steps.push_back(std::make_unique<RateGenes>(settings, work));
  if (settings.on_residuals()) {
    steps.push_back(rate_residuals(settings, work));
  } else if (settings.on_counts()) {
    steps.push_back(std::make_unique<RateCappedGenes>(settings, work));
  }
  return steps;
}

std::unique_ptr<Step> conclusion(const Settings& settings, Work& work) {
  return std::make_unique<Conclude>(settings, work);
}

}  // namespace scpipe::hvg
