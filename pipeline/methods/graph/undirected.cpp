#include <bit>
#include <numeric>

#include "core/error.hpp"
#include "core/log.hpp"
#include "kernels/backend/sort_and_scan.hpp"
#include "kernels/graph/symmetrise.hpp"
#include "pipeline/methods/graph/graph.hpp"

namespace scpipe::graph {

namespace {

bool is_symmetric(const Grid& grid, const SparseRows& rows, size_t nodes, size_t entries) {
  const auto is_irregular = grid.filled<int32_t>(1);
  const auto balances = grid.filled<uint64_t>(CheckSymmetry::kBalances);
  run_teams(grid, nodes, entries / nodes,
            CheckSymmetry{rows, is_irregular.data(), balances.data()});
  const std::vector<uint64_t> parts = grid.download(balances);
  return grid.read(is_irregular.data()) == 0 &&
         std::accumulate(parts.begin(), parts.end(), uint64_t{0}) == 0;
}

}  // namespace

Graph undirected(const Grid& grid, SquareMatrix matrix, const uint8_t* chosen, bool use_weights,
                 const std::string& name, const std::function<void()>& before_sorting) {
  const size_t nodes = matrix.offsets.size() - 1;
  const size_t entries = matrix.columns.size();
  const SparseRows rows{matrix.offsets.data(), matrix.columns.data(), matrix.values.data()};

  const auto survey = grid.upload(std::vector<int32_t>{0, INT32_MAX});
  run_teams(grid, nodes, entries / nodes, SurveyWeights{rows, survey.data(), survey.data() + 1});
  const std::vector<int32_t> found = grid.download(survey);
  if (found[1] != INT32_MAX) {
    throw UserError(
        "{} has a weight that is negative, infinite or NaN, in row {} (from 0, of the cells that "
        "are left); mend the graph, or make a new one with neighbors",
        name, with_commas(found[1]));
  }
  // No sum of weights may overflow.
  const double heaviest = std::min(0x1p31, 0x1p60 / static_cast<double>(entries + 1));
  const double scale = use_weights && found[0] != 0 ? heaviest / same_bits<float>(found[0]) : 0;

  if (chosen == nullptr && is_symmetric(grid, rows, nodes, entries)) {
    Graph graph{std::move(matrix.offsets), std::move(matrix.columns), grid.array<int64_t>(entries),
                grid.array<int64_t>(nodes)};
    run_teams(grid, graph,
              DoubleWeights{rows, scale, graph.weights.data(), graph.strengths.data()});
    return graph;
  }

  before_sorting();
  const auto keys = grid.array<uint64_t>(2 * entries);
  const auto weights = grid.array<uint32_t>(2 * entries);
  const EdgeList list{keys.data(), weights.data(), static_cast<int64_t>(keys.size()),
                      static_cast<int>(std::bit_width(nodes))};
  run_teams(grid, nodes, entries / nodes, ListEdges{rows, chosen, scale, list});
  matrix = {};
  grid.call(SortByKey{list.keys, keys.size(), list.weights, 0, 2 * list.shift});

  Graph graph{.offsets = grid.filled<int64_t>(nodes + 1), .strengths = grid.array<int64_t>(nodes)};
  grid.run(nodes, MeasureRows{list, graph.offsets.data(), graph.strengths.data()});
  const size_t edges = grid.call(ExclusiveSum{graph.offsets.data(), graph.offsets.size()});
  graph.neighbours = grid.array<int32_t>(edges);
  graph.weights = grid.array<int64_t>(edges);
  grid.run(nodes,
           FillRows{list, graph.offsets.data(), graph.neighbours.data(), graph.weights.data()});
  return graph;
}

}  // namespace scpipe::graph
