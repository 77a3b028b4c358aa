#include "pipeline/stages/scrublet/outcomes.hpp"

#include <fmt/ranges.h>

#include "core/log.hpp"
#include "core/wire.hpp"
#include "pipeline/stages/scrublet/scoring.hpp"

namespace scpipe::scrublet {
namespace {

// Every rank holds uns. Doublets are drawn alike, so a sample's first ones stand for the rest.
constexpr size_t kMostDoubletsInUns = 1'000'000;
constexpr size_t kEnoughForAHistogram = 1000;
constexpr int64_t kFewestCellsForValley = 500;
constexpr double kUsualThreshold = 0.25;

Mapping uns_entry(const Outcome& outcome, const Settings& settings) {
  Array parents = Array::zeros(DType::i64, {std::ssize(outcome.doublet_scores), 2});
  for (int64_t doublet = 0; doublet < parents.rows(); ++doublet) {
    std::ranges::copy(settings.parents(doublet, outcome.cells),
                      &parents.as<int64_t>()[2 * doublet]);
  }
  Mapping parameters;
  parameters.set("expected_doublet_rate", Element::scalar(settings.expected_doublet_rate))
      .set("sim_doublet_ratio", Element::scalar(settings.sim_doublet_ratio))
      .set("n_neighbors", Element::scalar(settings.neighbors(outcome.cells)))
      .set("random_state", Element::scalar(settings.random_state));
  Mapping entry;
  entry.set("doublet_scores_sim", {Array::of(outcome.doublet_scores)})
      .set("doublet_parents", {std::move(parents)})
      .set("parameters", {std::move(parameters)});
  if (!std::isnan(outcome.threshold)) entry.set("threshold", Element::scalar(outcome.threshold));
  return entry;
}

// " in sample 'a'", " in 9 samples ('a', 'b', 'c', ...)", or nothing without a batch_key.
std::string in_samples(std::vector<std::string> names, const Settings& settings) {
  constexpr size_t kMostNames = 3;
  if (!settings.batch_key) return {};
  const size_t count = names.size();
  if (count == 1) return fmt::format(" in sample '{}'", names[0]);
  names.resize(std::min(count, kMostNames));
  return fmt::format(" in {} samples ('{}'{})", count, fmt::join(names, "', '"),
                     count > kMostNames ? ", ..." : "");
}

void log_outcomes(const Samples& samples, const std::vector<Outcome>& of_group, int64_t kept_cells,
                  const Settings& settings) {
  std::vector<std::string> unscored, without_threshold, nearly_none;
  int64_t scored = 0;
  int64_t called = 0;
  int64_t few_genes = 0;
  int64_t in_no_sample = kept_cells;
  for (const Sample& sample : samples.all) {
    const Outcome& outcome = of_group[sample.group];
    const std::string& name = samples.groups.names[sample.group];
    in_no_sample -= sample.kept_cells;
    if (outcome.cells == 0) {
      unscored.push_back(name);
      continue;
    }
    if (std::isnan(outcome.threshold)) without_threshold.push_back(name);
    const int64_t caught = std::ranges::count_if(
        outcome.doublet_scores, [&](double score) { return !(score <= outcome.threshold); });
    if (!settings.threshold && caught * 10 < std::ssize(outcome.doublet_scores)) {
      nearly_none.push_back(name);
    }
    scored += outcome.cells;
    called += outcome.called;
    few_genes += sample.kept_cells - sample.cells;
  }

  log::info("scrublet: {} of {} cells are predicted doublets", with_commas(called),
            with_commas(scored));
  if (!unscored.empty()) {
    log::warn(
        "scrublet: no cell{} has a score, which takes more than n_prin_comps ({}) cells, and 2 "
        "variable genes; none is called a doublet",
        in_samples(unscored, settings), settings.n_prin_comps);
  }
  constexpr const char* kRemedy = "look at sc.pl.scrublet_score_distribution, and set threshold";
  if (!without_threshold.empty()) {
    log::warn("scrublet: no threshold was found{}, so no cell is called a doublet there; {}",
              in_samples(without_threshold, settings), kRemedy);
  }
  if (!nearly_none.empty()) {
    log::warn("scrublet: the threshold found{} catches under a tenth of the simulated doublets; {}",
              in_samples(nearly_none, settings), kRemedy);
  }
  if (few_genes > 0) {
    log::warn("scrublet: {} cells have fewer than 3 genes, and so no score",
              with_commas(few_genes));
  }
  if (in_no_sample > 0) {
    log::warn("scrublet: {} cells have no value in '{}', and so no score",
              with_commas(in_no_sample), settings.batch_key.value_or(""));
  }
}

}  // namespace

Outcome outcome_of(const Sample& sample, std::span<const double> scores, size_t sample_count,
                   const Settings& settings) {
  const std::span<const double> of_doublets = scores.subspan(sample.cells);
  const auto count_above = [&](double limit) {
    return std::ranges::count_if(scores.first(sample.cells), [&](double s) { return s > limit; });
  };
  double threshold =
      settings.threshold ? *settings.threshold : valley_of(of_doublets).value_or(NAN);
  // Few cells have few distinct scores, and the gaps between those pass for the valley.
  const bool is_small = sample.cells < kFewestCellsForValley;
  const double expected = settings.expected_doublet_rate * static_cast<double>(sample.cells);
  if (!settings.threshold && is_small && static_cast<double>(count_above(threshold)) > 2 * expected)
    threshold = std::max(threshold, kUsualThreshold);
  const auto kept = of_doublets.first(std::min(
      of_doublets.size(), std::max(kEnoughForAHistogram, kMostDoubletsInUns / sample_count)));
  return {
      sample.group, sample.cells, threshold, count_above(threshold), {kept.begin(), kept.end()}};
}

void record(Analysis& analysis, const Samples& samples, const std::vector<double>& scores,
            std::vector<Outcome> own, const Settings& settings) {
  std::vector<Outcome> of_group(samples.groups.count());
  for (Outcome& outcome : all_gather_values(analysis.ranks, std::move(own))) {
    const int32_t group = outcome.group;
    of_group[group] = std::move(outcome);
  }
  log_outcomes(samples, of_group, analysis.count_cells(analysis.view), settings);

  analysis.obs.set("doublet_score", Column::numeric(Array::of(scores)));
  const auto predicted =
      analysis.add_obs("predicted_doublet", DType::boolean)->values.as<uint8_t>();
  for (size_t cell = 0; cell < scores.size(); ++cell) {
    predicted[cell] = scores[cell] > of_group[samples.groups.of_cell[cell]].threshold ? 1 : 0;
  }

  if (!settings.batch_key) {
    analysis.uns.set("scrublet", {uns_entry(of_group.front(), settings)});
    return;
  }
  Mapping batches;
  for (const Sample& sample : samples.all) {
    batches.set(samples.groups.names[sample.group], {uns_entry(of_group[sample.group], settings)});
  }
  analysis.uns.set("scrublet", {Mapping()
                                    .set("batches", {std::move(batches)})
                                    .set("batched_by", Element::text(*settings.batch_key))});
}

}  // namespace scpipe::scrublet
