#include "pipeline/stages/hvg/variance.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.hpp"
#include "core/lists.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "kernels/math/loess.hpp"
#include "pipeline/methods/order_statistics.hpp"

namespace scpipe::hvg {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The first `count` columns by `key`; ties keep their order.
template <typename Key>
std::vector<size_t> first_by(size_t columns, size_t count, const Key& key) {
  std::vector<std::pair<decltype(key(0)), size_t>> keyed(columns);
  for (size_t column = 0; column < columns; ++column) keyed[column] = {key(column), column};
  count = std::min(columns, count);
  std::ranges::nth_element(keyed, keyed.begin() + static_cast<ptrdiff_t>(count));
  keyed.resize(count);
  std::ranges::sort(keyed);
  return mapped(keyed, [](const auto& entry) { return entry.second; });
}

}  // namespace

std::vector<double> expected_deviations(const Batch& batch, const Settings& settings) {
  const Moments& moments = batch.moments;
  std::vector<size_t> varying;
  std::vector<double> log_means, log_variances;
  for (size_t column = 0; column < moments.sums.size(); ++column) {
    if (moments.variance(column) == 0) continue;
    varying.push_back(column);
    log_means.push_back(std::log10(moments.mean(column)));
    log_variances.push_back(std::log10(moments.variance(column)));
  }
  std::vector<double> deviations(moments.sums.size(), 1);
  if (varying.empty()) return deviations;
  const auto fitted = loess(log_means, log_variances, settings.span);
  if (!fitted) {
    throw UserError(
        "highly_variable_genes: the loess fit is singular{}, whose {} cells leave {} genes "
        "with too few distinct means; raise span, put filter_genes first, or drop or merge "
        "small batches",
        batch.in_batch.empty() ? " on this input" : batch.in_batch, with_commas(moments.cells),
        varying.size());
  }
  for (size_t i = 0; i < varying.size(); ++i) {
    deviations[varying[i]] = std::sqrt(std::pow(10, (*fitted)[i]));
  }
  return deviations;
}

std::vector<double> caps(const Batch& batch, const std::vector<double>& deviations) {
  std::vector<double> all(deviations.size());
  for (size_t column = 0; column < all.size(); ++column) {
    all[column] = deviations[column] * std::sqrt(static_cast<double>(batch.moments.cells)) +
                  batch.moments.mean(column);
  }
  return all;
}

std::vector<double> standardised_variances(const Batch& batch,
                                           const std::vector<double>& deviations,
                                           const Moments& capped) {
  const auto n = static_cast<double>(batch.moments.cells);
  std::vector<double> variances(deviations.size());
  for (size_t column = 0; column < variances.size(); ++column) {
    const double mean = batch.moments.mean(column);
    variances[column] =
        (n * (mean * mean) + capped.squares[column] - 2 * capped.sums[column] * mean) /
        ((n - 1) * (deviations[column] * deviations[column]));
  }
  return variances;
}

void VarianceTally::add(const std::vector<std::vector<double>>& variances, const Settings& settings,
                        int threads) {
  std::vector<std::vector<size_t>> tops(variances.size());
  parallel_for(variances.size(), threads, [&](size_t i, int) {
    tops[i] = first_by(variances[i].size(), settings.top_on_counts(), [&](size_t column) {
      return std::isnan(variances[i][column]) ? kInfinity : -variances[i][column];
    });
  });
  for (size_t i = 0; i < variances.size(); ++i) {
    ++batches_;
    sums_.resize(variances[i].size());
    ranks_.resize(sums_.size());
    for (int32_t rank = 0; rank < std::ssize(tops[i]); ++rank)
      ranks_[tops[i][rank]].push_back(rank);
    for (size_t column = 0; column < sums_.size(); ++column) sums_[column] += variances[i][column];
  }
}

Results VarianceTally::results(const Moments& all_cells, const Settings& settings) {
  const size_t columns = all_cells.sums.size();
  const size_t top = settings.top_on_counts();
  if (top > columns) {
    log::warn("highly_variable_genes: n_top_genes is {}, but there are only {} genes", top,
              columns);
  }
  std::vector<double> median_ranks, votes, means, plain_variances, mean_variances;
  for (size_t column = 0; column < columns; ++column) {
    std::ranges::sort(ranks_[column]);
    const std::vector<double> ranks(ranks_[column].begin(), ranks_[column].end());
    median_ranks.push_back(ranks.empty() ? std::nan("") : median_of_sorted(ranks));
    votes.push_back(static_cast<double>(ranks.size()));
    means.push_back(all_cells.mean(column));
    plain_variances.push_back(all_cells.variance(column));
    mean_variances.push_back(sums_[column] / batches_);
  }
  const auto merit = [&](size_t column) {
    const double rank = votes[column] == 0 ? kInfinity : median_ranks[column];
    return settings.flavor == "seurat_v3" ? std::pair(rank, -votes[column])
                                          : std::pair(-votes[column], rank);
  };
  std::vector<double> chosen(columns);
  for (const size_t column : first_by(columns, top, merit)) chosen[column] = 1;

  Results results{{"highly_variable", DType::boolean, chosen},
                  {"highly_variable_rank", DType::f32, median_ranks},
                  {"means", DType::f64, means},
                  {"variances", DType::f64, plain_variances},
                  {settings.variance_column(), DType::f64, mean_variances}};
  if (settings.batch_key) results.push_back({"highly_variable_nbatches", DType::i64, votes});
  if (settings.batch_key && settings.on_residuals()) {
    for (double& vote : votes) vote = vote == batches_ ? 1 : 0;
    results.push_back({"highly_variable_intersection", DType::boolean, votes});
  }
  return results;
}

}  // namespace scpipe::hvg
