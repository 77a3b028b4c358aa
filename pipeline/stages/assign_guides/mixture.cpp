#include "pipeline/stages/assign_guides/mixture.hpp"

#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "core/parallel.hpp"
#include "kernels/math/tail_probability.hpp"

namespace scpipe::guides {
namespace {

struct Point {
  Point(double stored, double times)
      : count(stored), x(std::log2(stored)), log_factorial(log_gamma(x + 1)), cells(times) {}

  double count, x, log_factorial, cells;
};

struct Fit {
  double rate = 0.3;              // of the background
  double width = 0;               // of the background, where it is a Gaussian as well
  double mean = 5, spread = 1.5;  // of the signal
  double share = 0.5;             // that is signal
  double log_likelihood = -INFINITY;
};

// The two parts' log-densities, with their shares.
struct Densities {
  explicit Densities(const Fit& of)
      : fit(of),
        log_rate(std::log(of.rate)),
        low(std::log1p(-of.share) - (of.width > 0 ? log_norm(of.width) : of.rate)),
        high(std::log(of.share) - log_norm(of.spread)) {}

  static double log_norm(double spread) {
    return std::log(spread * std::sqrt(2 * std::numbers::pi));
  }

  double background(const Point& point) const {
    if (fit.width == 0) return low + point.x * log_rate - point.log_factorial;
    const double z = (point.x - fit.rate) / fit.width;
    return low - z * z / 2;
  }
  double signal(const Point& point) const {
    const double z = (point.x - fit.mean) / fit.spread;
    return high - z * z / 2;
  }

  Fit fit;
  double log_rate, low, high;
};

// From the counts above `border` as the signal. `usual` weighs as much as a few cells.
Fit fit_from(std::span<const Point> points, double all_cells, double border, const Fit& usual) {
  constexpr double kUsualCells = 2, kNarrowest = 0.3, kLeastRate = 1e-3, kSettled = 1e-4;
  constexpr int kMostRounds = 200;
  // A Poisson of logarithms is far wider than a background of several molecules in every cell.
  // Such a background is in many of the cells; in a few, it would be the signal's lower tail.
  constexpr double kHighestPoissonRate = 1.5, kManyCells = 0.3;
  Fit fit;
  for (int round = 0; round < kMostRounds; ++round) {
    const Densities before(fit);
    double low = kUsualCells, low_sum = kUsualCells * usual.rate, high = kUsualCells;
    double low_squares = kUsualCells * usual.rate * (usual.rate + 1);
    double sum = kUsualCells * usual.mean;
    double squares = kUsualCells * (usual.mean * usual.mean + usual.spread * usual.spread);
    for (const Point& point : points) {
      const double is_signal =
          round == 0
              ? (point.x > border ? 1 : 0)
              : 1 / (1 +
                     std::exp(std::min(before.background(point) - before.signal(point), 700.0)));
      const double cells = point.cells * is_signal;
      low += point.cells - cells, low_sum += (point.cells - cells) * point.x;
      low_squares += (point.cells - cells) * point.x * point.x;
      high += cells, sum += cells * point.x, squares += cells * point.x * point.x;
    }
    const double mean = sum / high;
    double rate = std::max(low_sum / low, kLeastRate);
    if (low < kManyCells * all_cells) rate = std::min(rate, kHighestPoissonRate);
    const auto spread = [&](double variance) {
      return std::sqrt(std::max(variance, kNarrowest * kNarrowest));
    };
    fit = {rate, rate > kHighestPoissonRate ? spread(low_squares / low - rate * rate) : 0, mean,
           spread(squares / high - mean * mean),
           (high - kUsualCells + 0.5) / (low + high - 2 * kUsualCells + 1)};
    if (round > 0 &&
        std::abs(fit.mean - before.fit.mean) + std::abs(fit.rate - before.fit.rate) < kSettled)
      break;
  }
  // The Gaussian mustn't take the background's lowest counts, and leave the cells to the Poisson.
  if (fit.mean <= fit.rate) return fit;
  const Densities densities(fit);
  fit.log_likelihood = 0;
  for (const Point& point : points) {
    const double low = densities.background(point), high = densities.signal(point);
    fit.log_likelihood +=
        point.cells * (std::max(low, high) + std::log1p(std::exp(-std::abs(low - high))));
  }
  return fit;
}

Fit best_fit(std::span<const Point> points, double all_cells, double border, const Fit& usual) {
  const Fit one = fit_from(points, all_cells, border, usual);
  const double middle = (points.front().x + points.back().x) / 2;
  if (middle <= border + 1) return one;
  const Fit other = fit_from(points, all_cells, middle, usual);
  return other.log_likelihood > one.log_likelihood ? other : one;
}

double threshold_of(const Fit& fit, std::span<const Point> points) {
  const Densities densities(fit);
  for (const Point& point : points) {
    if (point.x > fit.rate && densities.signal(point) > densities.background(point))
      return point.count;
  }
  return INFINITY;
}

}  // namespace

std::vector<double> fit_thresholds(std::span<const PairTally::Entry> counts,
                                   std::span<const int64_t> cells, int threads) {
  const size_t guides = cells.size();
  std::vector<double> thresholds(guides, INFINITY);
  if (counts.empty()) return thresholds;
  std::map<uint32_t, int64_t> cells_with;
  for (const PairTally::Entry& entry : counts) cells_with[entry.second] += entry.times;
  std::vector<Point> pooled;
  pooled.reserve(cells_with.size());
  for (const auto& [count, times] : cells_with)
    pooled.emplace_back(count, static_cast<double>(times));
  const Fit usual = best_fit(pooled, std::accumulate(cells.begin(), cells.end(), 0.0), 2, Fit());
  const double border = std::log2(std::min(threshold_of(usual, pooled), 1e9) - 0.5);

  parallel_ranges(guides, 64, threads, [&](size_t begin, size_t end, int) {
    auto entry = std::ranges::lower_bound(counts, begin, {}, &PairTally::Entry::first);
    for (size_t guide = begin; guide < end; ++guide) {
      std::vector<Point> points;
      for (; entry != counts.end() && entry->first == guide; ++entry)
        points.emplace_back(entry->second, static_cast<double>(entry->times));
      if (!points.empty())
        thresholds[guide] = threshold_of(
            best_fit(points, static_cast<double>(cells[guide]), border, usual), points);
    }
  });
  return thresholds;
}

}  // namespace scpipe::guides
