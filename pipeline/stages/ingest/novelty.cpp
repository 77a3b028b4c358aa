#include "pipeline/stages/ingest/novelty.hpp"

#include "core/random.hpp"
#include "pipeline/methods/order_statistics.hpp"

namespace scpipe::ingest {
namespace {

constexpr int64_t kMostSampled = 8192, kAround = 15, kEnoughCells = 150;
// In logarithms: what is never too remote, and what is whatever the query's spread.
constexpr double kLeastLimit = 0.25, kMostLimit = 0.65;
// How many times the query's own spread a cell may lie above its median.
constexpr double kSpreads = 1.75;
// A type too rare for the sample has to be this much more remote, cell by cell.
constexpr float kAlone = 0.3F;

}  // namespace

float smooth_remoteness(Analysis& analysis, const Query& query, std::vector<float>& remoteness) {
  Communicator& ranks = analysis.ranks;
  const int64_t all = ranks.sum(query.cells()), first = ranks.sum_before(query.cells());
  if (all < kEnoughCells) return kMostLimit;
  std::vector<float> rows, sampled;
  for (int64_t cell = 0; cell < query.cells(); ++cell) {
    if (random_uniform(0, first + cell) * static_cast<double>(all) > kMostSampled) continue;
    for (int32_t dim = 0; dim < query.dims; ++dim) rows.push_back(query.at(cell, dim));
    sampled.push_back(remoteness[cell]);
  }
  rows = ranks.all_gather(rows);
  sampled = ranks.all_gather(sampled);
  const auto mean = [&](std::span<const uint64_t> keys, size_t index) {
    float sum = 0;
    for (const uint64_t key : keys.subspan(index * kAround, kAround))
      sum += sampled[neighbors::position_of(key)];
    return sum / kAround;
  };

  const Nearby nearby(analysis, rows, query, kAround, all <= kMostSampled);
  nearby.for_each_part([&](Range part, std::span<const uint64_t> keys) {
    parallel_ranges(part.size(), 4096, analysis.threads, [&](size_t index, size_t end, int) {
      for (; index < end; ++index) {
        float& own = remoteness[part.begin + index];
        own = std::max(mean(keys, index), own - kAlone);
      }
    });
  });

  // A shallower protocol makes all cells more remote, and spreads them more.
  Buffer room;
  const std::span<const uint64_t> keys = nearby.to(rows, room);
  std::vector<double> means(sampled.size());
  for (size_t index = 0; index < means.size(); ++index) means[index] = mean(keys, index);
  std::ranges::sort(means);
  const double low = percentile_of_sorted(means, 10), median = median_of_sorted(means);
  return static_cast<float>(
      std::clamp(median + kSpreads * (median - low), kLeastLimit, kMostLimit));
}

}  // namespace scpipe::ingest
