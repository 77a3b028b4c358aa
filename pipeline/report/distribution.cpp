#include "pipeline/report/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/parallel.hpp"
#include "core/wire.hpp"
#include "pipeline/methods/order_statistics.hpp"
#include "pipeline/report/lookup.hpp"

namespace scpipe::report {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr size_t kCellsAtOnce = 8192;
// More would only hold more copies of the histograms.
constexpr int kMostWorkers = 16;

int workers_of(const Analysis& analysis) {
  return static_cast<int>(std::clamp<int64_t>(analysis.local_cells() / kCellsAtOnce, 1,
                                              std::min(analysis.threads, kMostWorkers)));
}

// Whole numbers get whole edges, or else some bins would hold two of them and others one.
std::vector<double> edges_between(double least, double most, bool log_scale, bool is_whole) {
  if (is_whole || most == least) most += 1;
  std::vector<double> edges{least};
  for (size_t bin = 1; bin < kBins; ++bin) {
    const double share = static_cast<double>(bin) / kBins;
    double edge = log_scale ? std::expm1(std::lerp(std::log1p(least), std::log1p(most), share))
                            : std::lerp(least, most, share);
    if (is_whole) edge = std::round(edge);
    if (edge > edges.back() && edge < most) edges.push_back(edge);
  }
  edges.push_back(most);
  return edges;
}

std::vector<int64_t> joined(const std::vector<int64_t>& counts, size_t coarseness) {
  std::vector<int64_t> sums(divide_up(counts.size(), coarseness));
  for (size_t bin = 0; bin < counts.size(); ++bin) sums[bin / coarseness] += counts[bin];
  return sums;
}

int64_t total(std::span<const int64_t> counts) {
  return std::accumulate(counts.begin(), counts.end(), int64_t{0});
}

// The bins that hold a histogram's middle value or values.
struct Middle {
  size_t first = 0, last = 0;
  int64_t more_below = 0;  // than above them
};

Middle middle_of(std::span<const int64_t> counts) {
  const int64_t cells = total(counts);
  if (cells == 0) return {};
  const auto bin_with = [&](int64_t place) {
    size_t bin = 0;
    while (place >= counts[bin]) place -= counts[bin++];
    return bin;
  };
  const size_t first = bin_with((cells - 1) / 2);
  const size_t last = bin_with(cells / 2);
  return {first, last, total(counts.first(first)) - total(counts.subspan(last + 1))};
}

}  // namespace

void Distribution::read(size_t first, std::span<double> values) const {
  const Column& column = *source_.values;
  with_type(column.values.type, [&](auto zero) {
    std::copy_n(&column.values.as<decltype(zero)>()[first], values.size(), values.begin());
  });
  for (size_t cell = first; double& value : values) {
    if (column.nullable && column.missing[cell] != 0) value = kNan;
    if (value == 0) {
      value = 0;  // and not -0, which compares equal but prints otherwise
      if (kept_[cell] == 0 && source_.witness && number_in(*source_.witness, cell) == 0) {
        const double other = source_.stand_in ? number_in(*source_.stand_in, cell) : 0;
        value = other > 0 ? other : kNan;
      }
    }
    if (std::isinf(value)) value = kNan;
    ++cell;
  }
}

template <typename Visit>
void Distribution::for_each_value(const Visit& visit) const {
  const size_t chunks = divide_up(kept_.size(), kCellsAtOnce);
  parallel_for(chunks, workers_of(analysis_), [&](size_t chunk, int worker) {
    const size_t first = chunk * kCellsAtOnce;
    std::vector<double> values(std::min(kCellsAtOnce, kept_.size() - first));
    read(first, values);
    for (size_t i = 0; i < values.size(); ++i) {
      if (!std::isnan(values[i])) visit(worker, first + i, values[i]);
    }
  });
}

// The last bin also takes all that lies beyond it.
size_t Distribution::bin_of(double value) const {
  size_t bin = 0;
  for (size_t left = edges_.size() - 1; left > 1; left -= left / 2)
    bin += edges_[bin + left / 2] <= value ? left / 2 : 0;
  return bin;
}

Distribution::Extent Distribution::extent() const {
  std::vector<Extent> parts(workers_of(analysis_), {kInfinity, -kInfinity, true});
  for_each_value([&](int worker, size_t /*cell*/, double value) {
    Extent& part = parts[worker];  // seldom written, so the workers don't fight over it
    if (value < part.least) part.least = value;
    if (value > part.most) part.most = value;
    if (part.is_whole && value != std::trunc(value)) part.is_whole = false;
  });
  Extent all = parts.front();
  for (const Extent& part : analysis_.ranks.all_gather(parts)) {
    all = {std::min(all.least, part.least), std::max(all.most, part.most),
           all.is_whole && part.is_whole};
  }
  return all;
}

std::vector<Histogram> Distribution::histograms(const Split& split) const {
  const size_t bins = edges_.size() - 1;
  std::vector<std::vector<int64_t>> parts(workers_of(analysis_),
                                          std::vector<int64_t>(split.count * 2 * bins));
  for_each_value([&](int worker, size_t cell, double value) {
    ++parts[worker][(split.of(cell) * 2 + (kept_[cell] == 0 ? 1 : 0)) * bins + bin_of(value)];
  });
  std::vector<int64_t>& counts = parts.front();
  for (const std::vector<int64_t>& part : std::span(parts).subspan(1))
    std::transform(part.begin(), part.end(), counts.begin(), counts.begin(), std::plus());
  analysis_.ranks.all_reduce(counts, Communicator::Reduction::sum);

  std::vector<Histogram> all(split.count);
  for (const int64_t* next = counts.data(); Histogram & histogram : all) {
    histogram = {{next, next + bins}, {next + bins, next + 2 * bins}};
    next += 2 * bins;
  }
  return all;
}

// Exact, of the kept cells. Only the values in the middle bins are ranked, with infinities for as
// many as lie on one side of those bins and have no partner on the other.
std::vector<double> Distribution::medians(const Split& split,
                                          const std::vector<Histogram>& histograms) const {
  auto middles =
      mapped(histograms, [&](const Histogram& histogram) { return middle_of(histogram.kept); });
  std::vector<std::vector<std::pair<double, int32_t>>> parts(workers_of(analysis_));
  for_each_value([&](int worker, size_t cell, double value) {
    const Middle& middle = middles[split.of(cell)];
    const bool is_above = middle.last + 2 < edges_.size() && value >= edges_[middle.last + 1];
    if ((kept_[cell] != 0) & (value >= edges_[middle.first]) & !is_above)
      parts[worker].emplace_back(value, split.of(cell));
  });

  std::vector<double> values;
  std::vector<int32_t> groups;
  for (auto& part : parts) {
    for (const auto& [value, group] : std::exchange(part, {})) {
      values.push_back(value);
      groups.push_back(group);
    }
  }
  Communicator& ranks = analysis_.ranks;
  for (int32_t group = 0; group < std::ssize(middles); ++group) {
    const int64_t excess = middles[group].more_below;
    const int64_t my_share = (std::abs(excess) + ranks.rank()) / ranks.size();
    values.insert(values.end(), my_share, excess > 0 ? -kInfinity : kInfinity);
    groups.insert(groups.end(), my_share, group);
  }
  return group_medians(values, groups, static_cast<int32_t>(split.count), ranks);
}

// Where the axis had better end, if a thin tail takes much of it. It stays beyond the thresholds.
std::optional<double> Distribution::end_of_bulk(const Histogram& histogram) const {
  constexpr int64_t kCellsForOneInTail = 200;
  constexpr double kMargin = 1.25;
  constexpr double kWorthCutting = 0.75;
  int64_t tail = (total(histogram.kept) + total(histogram.removed)) / kCellsForOneInTail;
  size_t bins = histogram.kept.size();
  while (bins > 1 && (tail -= histogram.kept[bins - 1] + histogram.removed[bins - 1]) >= 0) --bins;

  double end = edges_[bins];
  for (const Threshold& threshold : source_.thresholds) end = std::max(end, threshold.value);
  for (const GroupLimits& limits : source_.limits) {
    for (const auto& entry : limits.of_group) end = std::max(end, entry.second);
  }
  const double length = (end - edges_.front()) * kMargin;
  if (!(length < (edges_.back() - edges_.front()) * kWorthCutting)) return std::nullopt;
  return edges_.front() + length;
}

std::optional<Metric> Distribution::overall(const Points& points) {
  constexpr double kLeastRatioForLog = 5;
  constexpr int kMostCuts = 3;
  const auto [least, most, is_whole] = extent();
  if (least > most) return std::nullopt;
  const bool counts = source_.kind == "genes" || source_.kind == "counts";
  Metric metric{.column = source_.column,
                .kind = source_.kind,
                .log_scale = counts && least >= 0 && most + 1 > (least + 1) * kLeastRatioForLog,
                .least = least,
                .most = most,
                .thresholds = source_.thresholds};

  std::optional<double> end = most;
  for (int cuts = 0; end && cuts <= kMostCuts; ++cuts) {
    edges_ = edges_between(least, is_whole ? std::ceil(*end) : *end, metric.log_scale, is_whole);
    analysis_.ranks.broadcast(edges_);  // hosts may round a logarithm differently
    metric.histogram = histograms({}).front();
    end = metric.log_scale ? std::nullopt : end_of_bulk(metric.histogram);
    broadcast_value(analysis_.ranks, end);
  }
  metric.edges = edges_;
  metric.median = medians({}, {metric.histogram}).front();
  metric.points = points.gather([&](int64_t cell) {
    double value = 0;
    read(cell, {&value, 1});
    return std::isnan(value) ? -1 : static_cast<int32_t>(bin_of(value));
  });
  return metric;
}

MetricByGroup Distribution::by(const CellGroups& groups, size_t coarseness) const {
  const Labels& labels = groups.labels;
  const Split split{groups.of_cell, labels.names.size()};
  MetricByGroup result{.histograms = histograms(split)};
  result.medians = medians(split, result.histograms);
  for (Histogram& histogram : result.histograms)
    histogram = {joined(histogram.kept, coarseness), joined(histogram.removed, coarseness)};
  for (size_t bin = 0; bin + 1 < edges_.size(); bin += coarseness)
    result.edges.push_back(edges_[bin]);
  result.edges.push_back(edges_.back());

  for (const GroupLimits& limits : source_.limits) {
    if (limits.by != labels.column) continue;
    std::vector<double>& side = limits.is_upper ? result.upper : result.lower;
    side.assign(split.count, kNan);
    for (int64_t group = 0; group < labels.named; ++group) {
      const auto limit = limits.of_group.find(labels.names[group]);
      if (limit != limits.of_group.end()) side[group] = limit->second;
    }
  }
  return result;
}

}  // namespace scpipe::report
