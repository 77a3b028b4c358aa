#include "pipeline/stages/scrublet/scoring.hpp"

#include "kernels/neighbors/doublets.hpp"
#include "pipeline/methods/search/search.hpp"

namespace scpipe::scrublet {
namespace {

using neighbors::AllPoints;
using neighbors::Search;

struct Shape {
  Shape(int64_t cells, int64_t genes, const Settings& settings)
      : points(cells + settings.doublets(cells)),
        dims(std::min(settings.n_prin_comps, genes)),
        k(settings.neighbors_with_doublets(cells)),
        is_cosine(settings.knn_dist_metric == "cosine") {}

  // For each point its coordinates, divisor, count and score.
  int64_t held_bytes() const { return points * (4 * dims + 20); }
  Memory search_memory(bool has_device) const {
    const Memory least = Search::least_memory(points, dims + 1, k, has_device);
    return {least.host + AllPoints::bytes(points, dims, is_cosine, 1), least.device + 4 * points};
  }

  int64_t points, dims, k;
  bool is_cosine;
};

std::vector<int32_t> simulated_neighbors(const Scorer& scorer, std::span<const float> coordinates,
                                         int64_t cells, const Shape& shape,
                                         const Settings& settings) {
  Communicator alone;
  const Grid& grid = scorer.grid;
  const AllPoints points(coordinates, static_cast<int32_t>(shape.dims), shape.is_cosine, alone,
                         grid.threads(), "scrublet");
  const bool is_exact = !settings.use_approx_neighbors.value_or(shape.points > kMostForExact);
  const Search search(grid, alone, points,
                      {static_cast<int32_t>(shape.k), is_exact,
                       static_cast<uint64_t>(settings.random_state), scorer.batch_bytes, false});
  const auto counts = grid.array<int32_t>(shape.points);
  search.run([&](const neighbors::Batch& batch) {
    grid.run(
        batch.size() * grid.team_size(),
        neighbors::CountSimulated{batch.queries(), static_cast<uint32_t>(cells), counts.data()});
  });
  return grid.download(counts);
}

// The last bin of each rise or plateau that a fall follows.
std::vector<size_t> peaks_of(const std::vector<float>& heights) {
  std::vector<size_t> peaks;
  bool rising = true;
  for (size_t bin = 0; bin + 1 < heights.size(); ++bin) {
    if (heights[bin + 1] == heights[bin]) continue;
    const bool rises = heights[bin + 1] > heights[bin];
    if (rising && !rises) peaks.push_back(bin);
    rising = rises;
  }
  return peaks;
}

std::vector<float> smoothed(const std::vector<float>& heights) {
  std::vector<float> means(heights.size());
  for (size_t bin = 0; bin < heights.size(); ++bin) {
    const double before = heights[bin == 0 ? 0 : bin - 1];
    const double after = heights[std::min(bin + 1, heights.size() - 1)];
    means[bin] = static_cast<float>((before + heights[bin] + after) / 3);
  }
  return means;
}

}  // namespace

Memory scoring_memory(int64_t cells, int64_t genes, const Settings& settings, bool has_device) {
  const Shape shape(cells, genes, settings);
  const Memory embedding = embedding_memory(cells, genes, shape.dims, has_device);
  const Memory search = shape.search_memory(has_device);
  return {shape.held_bytes() + std::max(embedding.host, search.host),
          std::max(embedding.device, search.device)};
}

std::vector<double> score(Scorer& scorer, const Sample& sample, const std::vector<Cell>& cells,
                          const Settings& settings) {
  const Shape shape(sample.cells, std::ssize(sample.genes), settings);
  const std::vector<float> coordinates =
      embed(scorer, sample, cells, static_cast<int32_t>(shape.dims), settings);

  // Bayes' rule: the share of simulated neighbours, over the share of points that are simulated,
  // weighs the prior.
  const double prior = settings.expected_doublet_rate;
  const double doublets_for_a_cell =
      static_cast<double>(shape.points - sample.cells) / static_cast<double>(sample.cells);
  std::vector<double> scores;
  scores.reserve(shape.points);
  for (const int32_t count :
       simulated_neighbors(scorer, coordinates, sample.cells, shape, settings)) {
    const double share = (count + 1) / static_cast<double>(shape.k + 2);
    const double as_doublet = prior * share / doublets_for_a_cell;
    scores.push_back(as_doublet / (as_doublet + (1 - prior) * (1 - share)));
  }
  return scores;
}

std::optional<double> valley_of(std::span<const double> scores) {
  constexpr size_t kBins = 256;
  constexpr int kMostSmoothings = 10'000;
  const auto [least, most] = std::ranges::minmax(scores);
  if (least == most) return {};
  const double width = (most - least) / kBins;
  std::vector<int64_t> counts(kBins);
  for (const double value : scores) {
    ++counts[std::min(kBins - 1, static_cast<size_t>((value - least) / width))];
  }

  std::vector<float> heights(counts.begin(), counts.end());
  for (int step = 0; step < kMostSmoothings; ++step) {
    heights = smoothed(heights);
    const std::vector<size_t> peaks = peaks_of(heights);
    if (peaks.size() < 2) return {};
    if (peaks.size() > 2) continue;
    const auto bottom = std::min_element(&heights[peaks[0]], &heights[peaks[1]]) - heights.data();
    return least + (static_cast<double>(bottom) + 0.5) * width;
  }
  return {};
}

}  // namespace scpipe::scrublet
