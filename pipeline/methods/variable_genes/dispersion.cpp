#include "pipeline/methods/variable_genes/dispersion.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "pipeline/methods/order_statistics.hpp"

namespace scpipe::hvg {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// The median absolute deviation of a standard normal distribution.
constexpr double kNormalMad = 0.6744897501960817;

// The upper edges of all bins but the last.
std::vector<double> bin_edges(std::vector<double> means, const Batch& batch,
                              const Settings& settings) {
  std::vector<double> edges;
  if (settings.flavor == "seurat") {
    const auto [least, most] = std::ranges::minmax(means);
    const double width = (most - least) / static_cast<double>(settings.n_bins);
    for (int64_t bin = 1; bin < settings.n_bins; ++bin) {
      edges.push_back(static_cast<double>(bin) * width + least);
    }
    return edges;
  }
  std::ranges::sort(means);
  for (int percent = 10; percent <= 100; percent += 5) {
    edges.push_back(percentile_of_sorted(means, percent));
  }
  if (std::adjacent_find(edges.begin(), edges.end()) != edges.end()) {
    throw UserError(
        "highly_variable_genes: too many genes{} have the same mean for the bins of "
        "flavor cell_ranger; put filter_genes (with min_cells) first, or use flavor seurat",
        batch.in_batch);
  }
  return edges;
}

struct Spread {
  double centre = kNan;
  double deviation = kNan;
};

Spread spread_of(std::vector<double> dispersions, const Settings& settings) {
  if (dispersions.empty()) return {};
  std::ranges::sort(dispersions);
  if (settings.flavor == "cell_ranger") {
    const double median = median_of_sorted(dispersions);
    for (double& value : dispersions) value = std::abs(value - median) / kNormalMad;
    std::ranges::sort(dispersions);
    return {median, median_of_sorted(dispersions)};
  }
  if (dispersions.size() == 1) return {0, dispersions[0]};  // Seurat gives a lone gene 1
  if (dispersions.front() == dispersions.back()) return {dispersions[0], 0};
  const auto count = static_cast<double>(dispersions.size());
  const double mean = std::accumulate(dispersions.begin(), dispersions.end(), 0.0) / count;
  double squares = 0;
  for (const double value : dispersions) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / (count - 1))};
}

bool within_cutoffs(const Gene& gene, const Settings& settings) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  const double normalised =
      std::isnan(gene.normalised) ? 0 : std::clamp(gene.normalised, -kLargest, kLargest);
  return gene.mean > settings.min_mean && gene.mean < settings.max_mean &&
         normalised > settings.min_disp && normalised < settings.max_disp;
}

void choose(std::vector<Gene>& genes, const Batch& batch, const Settings& settings) {
  if (!settings.n_top_genes) {
    for (Gene& gene : genes) gene.chosen = within_cutoffs(gene, settings);
    return;
  }
  std::vector<double> ranked;
  for (const Gene& gene : genes) {
    if (!std::isnan(gene.normalised)) ranked.push_back(gene.normalised);
  }
  const size_t count = std::min<size_t>(*settings.n_top_genes, ranked.size());
  if (count < static_cast<size_t>(*settings.n_top_genes)) {
    log::warn(
        "highly_variable_genes: n_top_genes is {}, but only {} genes{} have a finite dispersion",
        *settings.n_top_genes, count, batch.in_batch);
  }
  if (count == 0) return;
  std::ranges::sort(ranked, std::greater());
  for (Gene& gene : genes) gene.chosen = gene.normalised >= ranked[count - 1];
}

constexpr std::array kAveraged{&Gene::mean, &Gene::dispersion, &Gene::normalised};

// Genes that more batches chose come first, and among those the more dispersed.
std::vector<Gene> choose_over_batches(std::vector<Gene> genes, const std::vector<double>& votes,
                                      const std::vector<std::string_view>& names,
                                      const Settings& settings) {
  if (!settings.n_top_genes) {
    for (Gene& gene : genes) {
      if (std::isnan(gene.normalised)) gene.normalised = 0;
      gene.chosen = within_cutoffs(gene, settings);
    }
    return genes;
  }
  const auto key = [&](size_t column) {
    const double normalised = genes[column].normalised;
    const bool missing = std::isnan(normalised);
    return std::tuple(-votes[column], missing, missing ? 0 : -normalised, names[column]);
  };
  std::vector<size_t> order(genes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t a, size_t b) { return key(a) < key(b); });
  order.resize(std::min<size_t>(order.size(), *settings.n_top_genes));
  for (const size_t column : order) genes[column].chosen = true;
  return genes;
}

}  // namespace

std::vector<Gene> rate_by_dispersion(const Batch& batch, const Settings& settings) {
  const Moments& moments = batch.moments;
  const bool skip_unexpressed = settings.batch_key || settings.filter_unexpressed_genes;
  std::vector<size_t> columns;
  std::vector<Gene> genes;
  std::vector<double> means;
  for (size_t column = 0; column < moments.sums.size(); ++column) {
    if (skip_unexpressed && moments.squares[column] == 0) continue;
    Gene gene{.mean = moments.mean(column) == 0 ? 1e-12 : moments.mean(column)};
    gene.dispersion = moments.variance(column) / gene.mean;
    if (settings.flavor == "seurat") {
      gene.dispersion = gene.dispersion == 0 ? kNan : std::log(gene.dispersion);
      gene.mean = std::log1p(gene.mean);
    }
    columns.push_back(column);
    genes.push_back(gene);
    means.push_back(gene.mean);
  }
  std::vector<Gene> by_column(moments.sums.size());
  if (genes.empty()) return by_column;

  const std::vector<double> edges = bin_edges(means, batch, settings);
  const auto bin_of = [&](const Gene& gene) {
    return std::lower_bound(edges.begin(), edges.end(), gene.mean) - edges.begin();
  };
  std::vector<std::vector<double>> binned(edges.size() + 1);
  for (const Gene& gene : genes) {
    if (!std::isnan(gene.dispersion)) binned[bin_of(gene)].push_back(gene.dispersion);
  }
  std::vector<Spread> spreads;
  spreads.reserve(binned.size());
  for (std::vector<double>& bin : binned) spreads.push_back(spread_of(std::move(bin), settings));
  for (Gene& gene : genes) {
    const Spread& spread = spreads[bin_of(gene)];
    gene.normalised = (gene.dispersion - spread.centre) / spread.deviation;
  }
  choose(genes, batch, settings);
  for (size_t i = 0; i < genes.size(); ++i) by_column[columns[i]] = genes[i];
  return by_column;
}

void DispersionTally::add(const std::vector<Batch>& batches, const Settings& settings,
                          int threads) {
  std::vector<std::vector<Gene>> rated(batches.size());
  parallel_for(batches.size(), threads,
               [&](size_t i, int) { rated[i] = rate_by_dispersion(batches[i], settings); });
  for (const std::vector<Gene>& genes : rated) {
    ++batches_;
    sums_.resize(genes.size());
    counts_.resize(genes.size());
    votes_.resize(genes.size());
    for (size_t column = 0; column < genes.size(); ++column) {
      votes_[column] += genes[column].chosen ? 1 : 0;
      for (const auto field : kAveraged) {
        if (std::isnan(genes[column].*field)) continue;  // as pandas' mean does
        sums_[column].*field += genes[column].*field;
        ++(counts_[column].*field);
      }
    }
  }
}

Results DispersionTally::results(const std::vector<std::string_view>& names,
                                 const Settings& settings) const {
  std::vector<Gene> genes(sums_.size());
  for (size_t column = 0; column < genes.size(); ++column) {
    for (const auto field : kAveraged) {
      const double count = counts_[column].*field;
      genes[column].*field = count == 0 ? kNan : sums_[column].*field / count;
    }
    genes[column].chosen = !settings.batch_key && votes_[column] > 0;
  }
  if (settings.batch_key) genes = choose_over_batches(std::move(genes), votes_, names, settings);
  std::vector<double> votes = votes_;
  Results results{{"highly_variable", DType::boolean},
                  {"means"},
                  {"dispersions"},
                  {"dispersions_norm", DType::f32}};
  for (const Gene& gene : genes) {
    results[0].values.push_back(gene.chosen ? 1 : 0);
    results[1].values.push_back(gene.mean);
    results[2].values.push_back(gene.dispersion);
    results[3].values.push_back(gene.normalised);
  }
  if (settings.batch_key) {
    results.push_back({"highly_variable_nbatches", DType::i64, votes});
    for (double& count : votes) count = count == batches_ ? 1 : 0;
    results.push_back({"highly_variable_intersection", DType::boolean, votes});
  }
  return results;
}

}  // namespace scpipe::hvg
