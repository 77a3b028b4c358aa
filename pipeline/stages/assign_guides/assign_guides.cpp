#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "pipeline/methods/cluster_labels.hpp"
#include "pipeline/methods/features.hpp"
#include "pipeline/methods/samples.hpp"
#include "pipeline/stages/assign_guides/labels.hpp"
#include "pipeline/stages/assign_guides/mixture.hpp"

namespace scpipe {
namespace guides {
namespace {

class AssignGuides final : public Stage {
 public:
  void declare(Options& options) override {
    features_.declare(options);
    options.add("targets", table_, "A table with each guide's name or id and its target")
        .by_default("the features' own target_gene_name");
    options
        .add("threshold", threshold_,
             "A cell has a guide from this count on, and no mixture is fitted")
        .at_least(1);
    options.add("min_counts", min_counts_, "The least threshold that a mixture may give")
        .at_least(1);
    options.add("by", by_, "An obs column of captures, each of which gets its own thresholds")
        .by_default("all cells together");
  }

  std::vector<std::filesystem::path> inputs() const override {
    return table_.empty() ? std::vector<std::filesystem::path>() : std::vector{table_};
  }

  std::string advice_on(const std::string& column) const override {
    if (column == "target") return "assign_guides makes it, given targets; else ";
    return column == "guide" || column == "n_guides" ? "put assign_guides first; else " : "";
  }

  void plan(Plan& plan) override {
    if (by_) plan.need_samples("by", *by_);
    try {
      if (features_.plan(plan)) targets_ = targets_of(features_.var(), table_);
    } catch (const UserError& error) {
      plan.mistake("targets", error.what());
    }
    // Which combinations there are isn't known yet, so they pass for text.
    const Column names = Column::of_text({});
    plan.makes(
        {.name = "guide",
         .like = names,
         .uns = "assign_guides",
         .params = {
             {"features", Element::text(features_.key())}, "threshold", "min_counts", "by"}});
    plan.makes_obs("n_guides", DType::i32);
    if (!targets_.empty() || !table_.empty()) plan.makes({.name = "target", .like = names});
    plan.holds_for_each_cell<int64_t>(4);
    plan.add([this](Analysis& analysis) { assign(analysis); },
             {.starts_pass = true, .ends_pass = true, .iterates = features_.is_the_matrix()});
    plan.describe(
        threshold_
            ? fmt::format("Cells were assigned the guides of which they had at least {} counts.",
                          *threshold_)
            : fmt::format(
                  "Guides were assigned to cells by a Poisson-Gaussian mixture of each guide's log "
                  "counts (Replogle et al. 2022), from at least {} counts on.",
                  min_counts_));
  }

 private:
  // Collective. For each capture and guide.
  std::vector<double> thresholds_of(const FeatureChoice::Counts& counts, const Groups& captures,
                                    Analysis& analysis) const {
    const size_t guides = features_.count(), all = captures.names.size() * guides;
    if (threshold_) return std::vector(all, static_cast<double>(*threshold_));
    std::vector<PairTally> tallies(analysis.threads);
    // Each thread takes some of the guides, so that no two tallies repeat each other.
    parallel_for(tallies.size(), analysis.threads, [&](size_t part, int) {
      for (size_t row = 0; row < counts.cells.size(); ++row) {
        const size_t first = captures.of_cell[counts.cells[row]] * guides;
        counts.for_each_in_row(row, [&](int32_t guide, float count) {
          if (guide * tallies.size() - part * guides < guides)
            tallies[part].add(static_cast<uint32_t>(first + guide), static_cast<uint32_t>(count));
        });
      }
    });
    const std::vector<int64_t> sizes = captures.sizes(*analysis.view.cells(), analysis.ranks);
    std::vector<int64_t> cells(all);
    for (size_t guide = 0; guide < all; ++guide) cells[guide] = sizes[guide / guides];
    std::vector<double> thresholds = fit_thresholds(
        PairTally::joined(std::move(tallies), analysis.ranks), cells, analysis.threads);
    for (double& threshold : thresholds)
      threshold = std::max(threshold, static_cast<double>(min_counts_));
    return thresholds;
  }

  void assign(Analysis& analysis) const {
    const Groups captures = by_ ? captures_of(by_, "assign_guides", analysis)
                                : Groups{{""}, std::vector<int32_t>(analysis.local_cells())};
    const FeatureChoice::Counts counts = features_.load(analysis);
    const std::vector<double> thresholds = thresholds_of(counts, captures, analysis);
    const auto sizes = analysis.add_obs("n_guides", DType::i32)->values.as<int32_t>();
    Assignment assignment;
    for (size_t row = 0; row < counts.cells.size(); ++row) {
      const int64_t cell = counts.cells[row];
      const double* own = &thresholds[int64_t{captures.of_cell[cell]} * features_.count()];
      counts.for_each_in_row(row, [&](int32_t guide, float count) {
        if (count < own[guide]) return;
        assignment.guides.push_back(guide);
        ++sizes[cell];
      });
    }
    for (const int32_t size : sizes) assignment.offsets.push_back(assignment.offsets.back() + size);
    replace_labels(analysis, "assign_guides", "guide",
                   joined_names(assignment, features_.var().index.to_vector(), analysis.ranks));
    if (!targets_.empty())
      replace_labels(analysis, "assign_guides", "target",
                     joined_names(assignment, targets_, analysis.ranks));
    record(analysis, assignment, counts.cells, thresholds, captures);
  }

  void record(Analysis& analysis, const Assignment& assignment, const std::vector<int64_t>& cells,
              std::vector<double> thresholds, const Groups& captures) const {
    constexpr int64_t kMostTold = 30;  // guides in a cell
    std::vector<int64_t> of_guide(features_.count()), alone(of_guide), by_number(kMostTold + 1);
    for (const int32_t guide : assignment.guides) ++of_guide[guide];
    for (const int64_t cell : cells) {
      const int64_t size = assignment.offsets[cell + 1] - assignment.offsets[cell];
      ++by_number[std::min(size, kMostTold)];
      if (size == 1) ++alone[assignment.guides[assignment.offsets[cell]]];
    }
    for (std::vector<int64_t>* counts : {&of_guide, &alone, &by_number})
      analysis.ranks.all_reduce(*counts, Communicator::Reduction::sum);
    const int64_t all = analysis.count_cells(analysis.view);
    if (by_number[0] == all) {
      throw UserError(
          "assign_guides: no cell has enough counts of any guide in '{}'; check features, or lower "
          "{}",
          features_.key(), threshold_ ? "threshold" : "min_counts");
    }
    log::info("assign_guides: {} cells have one guide, {} several and {} none",
              with_commas(by_number[1]), with_commas(all - by_number[0] - by_number[1]),
              with_commas(by_number[0]));
    while (by_number.back() == 0) by_number.pop_back();

    std::replace(thresholds.begin(), thresholds.end(), double{INFINITY}, double{NAN});
    Table guides{.index = features_.var().index};
    guides.with("cells", of_guide).with("cells_alone", alone);
    if (!targets_.empty()) guides.with("target", targets_);
    Mapping& entry = analysis.entry("assign_guides");
    if (by_) {
      Array by_capture = Array::of(thresholds);
      by_capture.shape = {std::ssize(captures.names), features_.count()};
      entry.set("captures", Element::texts(captures.names))
          .set("thresholds", {std::move(by_capture)});
    } else {
      guides.with("threshold", thresholds);
    }
    entry.set("guides", {std::move(guides)}).set("cells_by_n_guides", {Array::of(by_number)});
  }

  FeatureChoice features_{"guides", {kGuideKinds.begin(), kGuideKinds.end()}};
  std::filesystem::path table_;
  std::optional<int64_t> threshold_;
  int64_t min_counts_ = 3;
  std::optional<std::string> by_;
  std::vector<std::string> targets_;
};

}  // namespace
}  // namespace guides

std::unique_ptr<Stage> make_assign_guides() {
  return std::make_unique<guides::AssignGuides>();
}

}  // namespace scpipe
