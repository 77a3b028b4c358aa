#include "pipeline/stages/ingest/new_types.hpp"

#include <numeric>

#include "core/log.hpp"
#include "pipeline/methods/order_statistics.hpp"
#include "pipeline/stages/ingest/replay.hpp"

namespace scpipe::ingest {
namespace {

constexpr int64_t kSmallestCluster = 20;
// A marker is twice as high as in the median cluster. It counts with its excess, up to a limit, so
// that a few genes that a treatment has induced don't outweigh the rest.
constexpr double kMarkerFold = 2, kMostOfAMarker = 0.3;
// It is foreign if it is this much higher than the reference leads one to expect.
constexpr double kForeignFold = 6;
// The share of a cluster's markers that may be foreign. It rises with the share of genes that all
// the query has more of, as after a treatment.
constexpr double kLeastShare = 0.11, kShareByShift = 3, kMostShare = 0.38, kFewMarkers = 0.7;

double excess_over(double value, double usual) {
  return std::clamp(value - usual, 0.0, kMostOfAMarker);
}

// For each column of the view, its place among `genes`, or -1.
std::vector<int32_t> places_by_column(const model::GeneChoice& genes, const View& view,
                                      const Analysis& analysis) {
  const std::vector<int32_t> places = places_by_gene(genes, analysis);
  return mapped(view.genes()->gene_of, [&](int32_t gene) { return places[gene]; });
}

// What the reference's cells would have of each gene, on the sample's scale.
class Expectation {
 public:
  Expectation(const CellSample& sample, const model::GeneMeans& reference,
              const model::LinearMap& projection, const Analysis& analysis)
      : projection_(projection),
        fitted_(places_by_column(projection.recipe.genes, sample.view(), analysis)),
        overall_(sample.means([](double value) { return value; }).values),
        units_(projection.means.size(), 1) {
    const std::vector<double> own =
        reference.are_of_logs ? overall_
                              : sample.means([](double value) { return std::expm1(value); }).values;
    const auto theirs = mapped(places_by_column(reference.genes, sample.view(), analysis),
                               [&](int32_t place) { return reference.means[place]; });
    const double depths = std::accumulate(own.begin(), own.end(), 0.0) /
                          std::accumulate(theirs.begin(), theirs.end(), 1e-300);
    for (size_t gene = 0; gene < own.size(); ++gene)
      overall_[gene] *= own[gene] > 0 ? depths * theirs[gene] / own[gene] : 0;

    // The two scales are matched at a single count.
    using Kind = model::Operation::Kind;
    const double depth = sample.mean_depth();
    double one_count = 1;
    for (const model::Operation& step : projection.recipe.operations) {
      if (step.kind == Kind::normalize_total) one_count *= step.constants[0] / depth;
      if (step.kind == Kind::log1p) one_count = step.constants[0] * std::log1p(one_count);
      if (step.kind == Kind::divide)
        std::ranges::transform(units_, step.by_gene, units_.begin(), std::multiplies());
    }
    for (double& unit : units_) unit *= std::log1p(CellSample::kTotal / depth) / one_count;
  }

  double overall(size_t gene) const { return overall_[gene]; }
  bool is_fitted(size_t gene) const { return fitted_[gene] >= 0; }
  // In cells with these scores. Only for a fitted gene is that more than the overall mean.
  double at(std::span<const double> scores, size_t gene) const {
    if (!is_fitted(gene)) return overall_[gene];
    const auto loadings =
        std::span(projection_.weights).subspan(fitted_[gene] * scores.size(), scores.size());
    const double above = dot(loadings, scores) - dot(loadings, projection_.offsets);
    return overall_[gene] + std::max(0.0, units_[fitted_[gene]] * above);
  }

 private:
  const model::LinearMap& projection_;
  std::vector<int32_t> fitted_;
  std::vector<double> overall_, units_;
};

class MarkerTest {
 public:
  MarkerTest(CellSample::Means clusters, const Expectation& expected)
      : clusters_(std::move(clusters)),
        expected_(expected),
        usual_(clusters_.values.size() / clusters_.cells.size()) {
    constexpr double kFaint = 0.1;
    double raised = 0, expressed = 1e-9;
    std::vector<double> levels;
    for (size_t gene = 0; gene < usual_.size(); ++gene, levels.clear()) {
      for (size_t cluster = 0; cluster < clusters_.cells.size(); ++cluster) {
        if (clusters_.cells[cluster] >= kSmallestCluster) levels.push_back(level(cluster, gene));
      }
      std::ranges::sort(levels);
      usual_[gene] = median_of_sorted(levels);
      raised += excess_over(usual_[gene], kMarkerFold * expected.overall(gene) + kFaint);
      expressed += excess_over(usual_[gene], kFaint);
    }
    most_share_ = std::min(kLeastShare + kShareByShift * raised / expressed, kMostShare);
  }

  // The cluster's foreign markers, the plainest first; none unless they are too many.
  std::vector<int32_t> foreign_markers(size_t cluster, std::span<const double> scores) const {
    const auto cells = static_cast<double>(clusters_.cells[cluster]);
    if (cells < kSmallestCluster) return {};
    std::vector<Marker> markers;
    double all = 0, foreign = 0;
    for (int32_t gene = 0; gene < std::ssize(usual_); ++gene) {
      // Less two standard errors, for a variance that is half as large again as the mean.
      const double least = level(cluster, gene) - 2 * std::sqrt(1.5 * level(cluster, gene) / cells);
      const double weight = excess_over(least, kMarkerFold * usual_[gene]);
      if (weight > 0) markers.push_back({gene, least, weight, expected_.at(scores, gene)});
      all += weight;
    }
    const double of_others = std::max(kForeignFold, 1.5 * enrichment(markers));
    for (Marker& marker : markers) {
      const double fold = expected_.is_fitted(marker.gene) ? kForeignFold : of_others;
      marker.level -= std::max(kMarkerFold * usual_[marker.gene], fold * marker.expected);
      foreign += excess_over(marker.level, 0);
    }
    log::debug(
        "ingest: of the markers of {} sampled cells, {:.1f} in {:.1f} are foreign; {:.1f} may be",
        cells, foreign, all, kFewMarkers + most_share_ * all);
    if (foreign <= kFewMarkers + most_share_ * all) return {};
    std::erase_if(markers, [](const Marker& marker) { return marker.level <= 0; });
    std::ranges::stable_sort(markers, std::greater(), &Marker::level);
    return mapped(markers, &Marker::gene);
  }

 private:
  struct Marker {
    int32_t gene;
    double level, weight, expected;
  };

  double level(size_t cluster, size_t gene) const {
    return clusters_.values[cluster * usual_.size() + gene];
  }

  // A rare type's markers all stand far above the reference's mean. The fitted ones show how far.
  double enrichment(const std::vector<Marker>& markers) const {
    std::vector<std::pair<double, double>> folds;
    double half = 0;
    for (const Marker& marker : markers) {
      if (!expected_.is_fitted(marker.gene)) continue;
      folds.emplace_back(marker.expected / (expected_.overall(marker.gene) + 1e-3), marker.weight);
      half += marker.weight / 2;
    }
    std::ranges::sort(folds);
    for (const auto& [fold, weight] : folds) {
      half -= weight;
      if (half <= 0) return fold;
    }
    return 0;
  }

  CellSample::Means clusters_;
  const Expectation& expected_;
  std::vector<double> usual_;  // in the median cluster
  double most_share_ = 0;
};

// Collective. Clusters x components.
std::vector<double> mean_scores(const CellSample& sample, std::span<const int32_t> labels,
                                std::span<const int64_t> sizes, const Array& scores,
                                Communicator& ranks) {
  constexpr double kUnit = 0x1p-16, kFurthest = 1e9;
  const int64_t width = scores.shape[1];
  std::vector<int64_t> sums(sizes.size() * width);
  for (size_t cell = 0; cell < labels.size(); ++cell) {
    for (int64_t dim = 0; dim < width; ++dim) {
      const double score = scores.as<float>()[sample.places()[cell] * width + dim];
      sums[labels[cell] * width + dim] +=
          std::llround(std::clamp(score, -kFurthest, kFurthest) / kUnit);
    }
  }
  ranks.all_reduce(sums, Communicator::Reduction::sum);
  std::vector<double> means(sums.size());
  for (size_t i = 0; i < sums.size(); ++i)
    means[i] = static_cast<double>(sums[i]) * kUnit /
               static_cast<double>(std::max<int64_t>(sizes[i / width], 1));
  return means;
}

Mask cells_in(const Mask& clusters, const model::LinearMap& map, const View& counts,
              Analysis& analysis) {
  Replay replay(map, counts, analysis);
  std::vector<BoundView> views;
  views.reserve(replay.views().size());
  for (const View& view : replay.views()) views.emplace_back(view, analysis.backend);
  const std::vector<int64_t> before = kept_before_blocks(analysis.store.blocks(), *counts.cells());
  Mask cells(before.back());
  Pass pass = Pass::of(counts);
  pass.keep_blocks = false;
  analysis.store.for_each_block(pass, [&](Visit& visit) {
    std::span<const float> scores = replay.visit(visit, views);
    for (int64_t cell = before[visit.index()]; !scores.empty(); ++cell) {
      cells[cell] =
          clusters[std::ranges::max_element(scores.first(clusters.size())) - scores.begin()];
      scores = scores.subspan(clusters.size());
    }
  });
  return cells;
}

}  // namespace

View comparable_genes(const View& counts, const model::GeneMeans& reference,
                      const Analysis& analysis) {
  return with_placed_genes(counts, places_by_gene(reference.genes, analysis));
}

NewTypes find_new_types(const CellSample& sample, const View& counts,
                        const model::GeneMeans& reference, const model::LinearMap& projection,
                        const Array& scores, Analysis& analysis) {
  constexpr size_t kMostNamed = 5;
  const std::optional<CellSample::Clusters> clusters = sample.cluster();
  if (!clusters) return {};
  CellSample::Means means =
      sample.means([](double value) { return value; }, clusters->labels, clusters->scores.width());
  const std::vector<double> centres =
      mean_scores(sample, clusters->labels, means.cells, scores, analysis.ranks);
  const Expectation expected(sample, reference, projection, analysis);
  const MarkerTest test(std::move(means), expected);

  NewTypes found;
  Mask is_new(clusters->scores.width());
  const size_t width = projection.width();
  for (size_t cluster = 0; cluster < is_new.size(); ++cluster) {
    std::vector<int32_t> markers =
        test.foreign_markers(cluster, std::span(centres).subspan(cluster * width, width));
    is_new[cluster] = markers.empty() ? 0 : 1;
    markers.resize(std::min(markers.size(), kMostNamed));
    for (const int32_t column : markers) {
      const std::string name(analysis.var.index[sample.view().genes()->gene_of[column]]);
      if (!contains(found.markers, name)) found.markers.push_back(name);
    }
  }
  if (!found.markers.empty()) found.cells = cells_in(is_new, clusters->scores, counts, analysis);
  return found;
}

}  // namespace scpipe::ingest
