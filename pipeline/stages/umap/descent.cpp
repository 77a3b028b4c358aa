#include "pipeline/stages/umap/descent.hpp"

#include <algorithm>

#include "core/progress.hpp"
#include "kernels/backend/sort_and_scan.hpp"

namespace scpipe::umap {
namespace {

using namespace graph;

// Stretches each dimension over the width that the forces are meant for, and parts cells that
// share a position.
void spread_out(std::vector<float>& positions, int dims, uint64_t key) {
  constexpr double kWidth = 10;
  constexpr double kJitter = 1e-3;
  for (int dim = 0; dim < dims; ++dim) {
    double least = positions[dim];
    double most = least;
    for (size_t i = dim; i < positions.size(); i += dims) {
      least = std::min<double>(least, positions[i]);
      most = std::max<double>(most, positions[i]);
    }
    const double scale = most > least ? kWidth / (most - least) : 0;
    for (size_t i = dim; i < positions.size(); i += dims) {
      positions[i] =
          static_cast<float>((positions[i] - least) * scale + kJitter * random_uniform(key, i));
    }
  }
}

struct Springs {
  BackendArray<int64_t> offsets;
  BackendArray<Spring> all;
};

Springs assign_springs(const Grid& grid, const Graph& graph, uint64_t key) {
  const auto heaviest = grid.filled<int64_t>(1);
  run_teams(grid, graph, FindHeaviest{graph.view(), heaviest.data()});
  const size_t rows = kRoundsInAnEpoch * graph.nodes();
  Springs springs{grid.filled<int64_t>(rows + 1)};
  constexpr size_t kHubDegrees = 16;  // times the mean
  AssignSprings assign{
      .graph = graph.view(),
      .cells = graph.nodes(),
      .heaviest = static_cast<double>(grid.read(heaviest.data())),
      .most_springs = static_cast<int64_t>(kHubDegrees * (graph.edges() / graph.nodes() + 1)),
      .key = key,
      .offsets = springs.offsets.data()};
  grid.run(graph.nodes(), assign);
  springs.all = grid.array<Spring>(grid.call(ExclusiveSum{assign.offsets, rows + 1}));
  assign.springs = springs.all.data();
  grid.run(graph.nodes(), assign);
  return springs;
}

}  // namespace

std::vector<float> descend(const Grid& grid, const Graph& graph, std::vector<float> start,
                           const Descent& descent) {
  spread_out(start, descent.dims, random_bits(descent.key, 0));
  const Springs springs = assign_springs(grid, graph, random_bits(descent.key, 1));
  BackendArray<float> positions = grid.upload(start);
  auto next = grid.array<float>(positions.size());
  Progress progress("umap", descent.epochs, "epochs");
  for (int64_t epoch = 0; epoch < descent.epochs; ++epoch) {
    const double left = 1 - static_cast<double>(epoch) / static_cast<double>(descent.epochs);
    for (int round = 0; round < kRoundsInAnEpoch; ++round) {
      grid.call(LayoutRound{.offsets = springs.offsets.data() + round * graph.nodes(),
                            .springs = springs.all.data(),
                            .cells = static_cast<uint32_t>(graph.nodes()),
                            .dims = descent.dims,
                            .forces = descent.forces,
                            .epoch = static_cast<uint32_t>(epoch + 1),
                            .step = static_cast<float>(descent.first_step * left),
                            .key = random_bits(descent.key, 2 + epoch * kRoundsInAnEpoch + round),
                            .before = positions.data(),
                            .after = next.data()});
      std::swap(positions, next);
    }
    progress.advance();
  }
  grid.copy(start.data(), positions.data(), start.size());
  return start;
}

}  // namespace scpipe::umap
