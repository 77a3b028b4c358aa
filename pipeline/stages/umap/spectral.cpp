#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/graph/coarsening.hpp"
#include "kernels/math/linear_algebra.hpp"
#include "pipeline/stages/umap/descent.hpp"

namespace scpipe::umap {
namespace {

using namespace graph;

// Each part is coarsened to its share of kAllNodes, within these bounds. The first epochs' steps
// would wipe out any finer detail.
constexpr int64_t kAllNodes = 4000;
constexpr int64_t kFewestNodes = 24;
constexpr int64_t kMostNodes = 800;

// On the host.
struct CoarseGraph {
  std::vector<int64_t> offsets, weights, strengths;
  std::vector<int32_t> neighbours;
  std::vector<int32_t> part;
  std::vector<int32_t> node_of_cell;
  std::vector<int64_t> cells_in_part;
};

CoarseGraph coarsen(const Grid& grid, const Graph& graph, uint64_t key) {
  Labels part = connected_parts(grid, graph);
  const size_t parts = renumber(grid, part, graph.nodes());
  const std::vector<int64_t> cells_in_part = grid.download(add_by_label(grid, part, parts));
  std::vector<int64_t> most_nodes(parts);
  std::transform(cells_in_part.begin(), cells_in_part.end(), most_nodes.begin(),
                 [&](int64_t cells) {
                   return std::clamp(kAllNodes * cells / static_cast<int64_t>(graph.nodes()),
                                     kFewestNodes, kMostNodes);
                 });
  const auto limits = grid.upload(most_nodes);

  const Tables tables(grid, graph);
  const Labels node_of_cell = own_labels(grid, graph.nodes());
  Graph merged;
  const Graph* level = &graph;
  while (true) {
    const size_t nodes = level->nodes();
    const auto sizes = add_by_label(grid, part, parts);
    const Labels partners = grid.array<int32_t>(nodes);
    run_teams(grid, *level,
              ChoosePartner{level->view(), random_bits(key, nodes), part.data(), sizes.data(),
                            limits.data(), partners.data()});
    Labels tree = grid.array<int32_t>(nodes);
    grid.run(nodes, RootPairs{partners.data(), tree.data()});
    climb_to_roots(grid, tree);
    const size_t trees = renumber(grid, tree, nodes);
    if (trees == nodes) break;
    relabel(grid, node_of_cell, tree);
    part = lift(grid, part, tree, trees);
    merged = merge(grid, *level, tree, trees, tables, merged);
    level = &merged;
  }
  return {grid.download(level->offsets),
          grid.download(level->weights),
          grid.download(level->strengths),
          grid.download(level->neighbours),
          grid.download(part),
          grid.download(node_of_cell),
          cells_in_part};
}

// For the nodes of one part, in ascending order: up to `dims` modes, each from -1 to 1.
Matrix slowest_modes(const CoarseGraph& graph, std::span<const int32_t> nodes, int dims) {
  const int64_t size = std::ssize(nodes);
  if (size == 1) return {1, 0};
  const auto root_of_strength = [&](int32_t node) {
    return std::sqrt(static_cast<double>(graph.strengths[node]));
  };
  double part_strength = 0;
  for (const int32_t node : nodes) part_strength += static_cast<double>(graph.strengths[node]);

  // The walk in its symmetric form. The constant mode is pushed to the far end of the spectrum,
  // since that of a faintly attached cluster could not be told from it.
  Matrix walk(size, size);
  for (int64_t column = 0; column < size; ++column) {
    const int32_t node = nodes[column];
    int64_t loop = graph.strengths[node];
    for (int64_t edge = graph.offsets[node]; edge < graph.offsets[node + 1]; ++edge) {
      const auto row =
          std::lower_bound(nodes.begin(), nodes.end(), graph.neighbours[edge]) - nodes.begin();
      walk(row, column) = static_cast<double>(graph.weights[edge]);
      loop -= graph.weights[edge];
    }
    walk(column, column) = static_cast<double>(loop);
    for (int64_t row = column; row < size; ++row) {
      const double both = root_of_strength(node) * root_of_strength(nodes[row]);
      walk(row, column) = walk(row, column) / both - 3 * both / part_strength;
    }
  }

  Matrix modes = top_eigenpairs(std::move(walk), std::min<int64_t>(dims, size - 1)).vectors;
  for (int64_t dim = 0; dim < modes.columns; ++dim) {
    const std::span<double> mode = modes.column(dim);
    for (int64_t row = 0; row < size; ++row) mode[row] /= root_of_strength(nodes[row]);
    const auto [least, most] = std::ranges::minmax(mode);
    for (double& value : mode) value = 2 * (value - least) / (most - least) - 1;
  }
  return modes;
}

struct Disc {
  double x = 0, y = 0, radius = 0;
};

// A disc for each part, with an area by its cells: the largest in the middle, and the others on a
// sunflower's spiral round it. In one dimension they stand in a row.
std::vector<Disc> place_parts(const std::vector<int64_t>& cells, int dims) {
  constexpr double kGoldenAngle = 2 * std::numbers::pi * (2 - std::numbers::phi);
  std::vector<size_t> order(cells.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return cells[a] > cells[b]; });
  std::vector<Disc> discs(cells.size());
  double placed = 0;
  for (size_t place = 0; place < order.size(); ++place) {
    const auto size = static_cast<double>(cells[order[place]]);
    const double radius = std::sqrt(size) / 2;
    const double away = place == 0 ? 0 : std::sqrt(placed) + radius;
    const double angle = kGoldenAngle * static_cast<double>(place);
    discs[order[place]] = dims == 1 ? Disc{2 * placed + size, 0, size / 2}
                                    : Disc{away * std::cos(angle), away * std::sin(angle), radius};
    placed += size;
  }
  return discs;
}

}  // namespace

std::vector<float> spectral_positions(const Grid& grid, const Graph& graph, int dims,
                                      uint64_t key) {
  const CoarseGraph coarse = coarsen(grid, graph, key);
  const std::vector<Disc> discs = place_parts(coarse.cells_in_part, dims);
  std::vector<std::vector<int32_t>> nodes_of_part(discs.size());
  for (size_t node = 0; node < coarse.part.size(); ++node) {
    nodes_of_part[coarse.part[node]].push_back(static_cast<int32_t>(node));
  }

  std::vector<float> by_node(coarse.part.size() * dims);
  parallel_for(discs.size(), grid.threads(), [&](size_t part, int) {
    const Disc& disc = discs[part];
    const Matrix modes = slowest_modes(coarse, nodes_of_part[part], dims);
    for (int64_t row = 0; row < modes.rows; ++row) {
      float* position = &by_node[static_cast<size_t>(nodes_of_part[part][row]) * dims];
      for (int dim = 0; dim < modes.columns; ++dim) {
        position[dim] = static_cast<float>(disc.radius * modes(row, dim));
      }
      position[0] += static_cast<float>(disc.x);
      if (dims > 1) position[1] += static_cast<float>(disc.y);
    }
  });

  std::vector<float> by_cell(graph.nodes() * dims);
  for (size_t cell = 0; cell < graph.nodes(); ++cell) {
    std::copy_n(&by_node[static_cast<size_t>(coarse.node_of_cell[cell]) * dims], dims,
                &by_cell[cell * dims]);
  }
  return by_cell;
}

}  // namespace scpipe::umap
