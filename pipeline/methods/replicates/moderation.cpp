#include "pipeline/methods/replicates/moderation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/lists.hpp"
#include "kernels/math/minimise.hpp"
#include "kernels/math/tail_probability.hpp"
#include "pipeline/methods/order_statistics.hpp"

namespace scpipe::replicates {

double moderate(std::vector<double>& variances, double freedom) {
  const auto count = static_cast<double>(variances.size());
  std::vector<double> floored = variances;
  std::ranges::sort(floored);
  const double median = median_of_sorted(floored);
  for (double& variance : floored) variance = std::max(variance, 1e-5 * (median > 0 ? median : 1));
  const auto bias = [](double degrees) { return digamma(degrees / 2) - std::log(degrees / 2); };
  const auto logs = mapped(floored, [&](double each) { return std::log(each) - bias(freedom); });
  const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / count;
  double excess = -trigamma(freedom / 2);
  for (const double each : logs) excess += (each - mean) * (each - mean) / (count - 1);
  if (excess <= 0) {
    std::ranges::fill(variances, std::accumulate(floored.begin(), floored.end(), 0.0) / count);
    return freedom * count;
  }
  const auto miss = [&](double log_half) {
    return std::abs(std::log(trigamma(std::exp(log_half)) / excess));
  };
  const double prior_freedom = 2 * std::exp(minimise(miss, -10, 30, 1e-11));
  const double prior = std::exp(mean + bias(prior_freedom));
  for (double& variance : variances)
    variance = (prior_freedom * prior + freedom * variance) / (prior_freedom + freedom);
  return std::min(freedom + prior_freedom, freedom * count);
}

}  // namespace scpipe::replicates
