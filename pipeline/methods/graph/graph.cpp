#include "pipeline/methods/graph/graph.hpp"

#include "kernels/backend/sort_and_scan.hpp"
#include "kernels/graph/grouping.hpp"

namespace scpipe::graph {

Tables::Tables(const Grid& grid, const Graph& graph)
    : labels_(grid.array<int32_t>(TableSpace::slots_for(static_cast<int64_t>(graph.edges())))),
      sums_(grid.array<int64_t>(labels_.size())) {}

Labels own_labels(const Grid& grid, size_t nodes) {
  Labels labels = grid.array<int32_t>(nodes);
  grid.run(nodes, CountUp{labels.data()});
  return labels;
}

size_t renumber(const Grid& grid, const Labels& labels, size_t bound) {
  const auto numbers = grid.filled<int64_t>(bound);
  grid.run(labels.size(), MarkUsed{labels.data(), numbers.data()});
  const int64_t count = grid.call(ExclusiveSum{numbers.data(), bound});
  grid.run(labels.size(), Relabel<int64_t>{labels.data(), numbers.data()});
  return count;
}

void relabel(const Grid& grid, const Labels& labels, const Labels& new_labels) {
  grid.run(labels.size(), Relabel<int32_t>{labels.data(), new_labels.data()});
}

Labels lift(const Grid& grid, const Labels& labels, const Labels& group_of, size_t groups) {
  Labels lifted = grid.array<int32_t>(groups);
  grid.run(labels.size(), LiftLabels{group_of.data(), labels.data(), lifted.data()});
  return lifted;
}

BackendArray<int64_t> add_by_label(const Grid& grid, const Labels& labels, size_t bound,
                                   const int64_t* values) {
  auto sums = grid.filled<int64_t>(bound);
  // There are few labels as a rule, so CPU threads would only queue for the sums.
  grid.run(labels.size(), AddByLabel{labels.data(), values, sums.data()}, labels.size());
  return sums;
}

void climb_to_roots(const Grid& grid, Labels& parents) {
  Labels ancestors = grid.array<int32_t>(parents.size());
  const auto unfinished = grid.array<int32_t>(1);
  do {
    grid.fill(unfinished.data(), 1);
    grid.run(parents.size(), Climb{parents.data(), ancestors.data(), unfinished.data()});
    std::swap(parents, ancestors);
  } while (grid.read(unfinished.data()) != 0);
}

Labels connected_parts(const Grid& grid, const Graph& graph, const int32_t* within) {
  Labels roots = own_labels(grid, graph.nodes());
  Labels parents = grid.array<int32_t>(graph.nodes());
  const auto unfinished = grid.array<int32_t>(1);
  while (true) {
    grid.fill(unfinished.data(), 1);
    grid.copy(parents.data(), roots.data(), roots.size());
    run_teams(grid, graph,
              HookTrees{graph.view(), within, roots.data(), parents.data(), unfinished.data()});
    if (grid.read(unfinished.data()) == 0) return roots;
    climb_to_roots(grid, parents);
    std::swap(roots, parents);
  }
}

Graph merge(const Grid& grid, const Graph& graph, const Labels& group_of, size_t groups,
            const Tables& tables, Graph& spent) {
  Graph merged{.offsets = grid.filled<int64_t>(groups + 1),
               .strengths = grid.filled<int64_t>(groups)};
  const auto starts = grid.filled<int64_t>(groups + 1);
  const auto places = grid.filled<int64_t>(groups);
  grid.run(graph.nodes(), AddUpGroups{graph.view(), group_of.data(), merged.strengths.data(),
                                      starts.data(), places.data()});
  grid.call(ExclusiveSum{places.data(), groups});
  const Labels members = grid.array<int32_t>(graph.nodes());
  grid.run(graph.nodes(), ListMembers{group_of.data(), places.data(), members.data()});
  grid.run(groups, SizeTables{starts.data(), static_cast<int64_t>(groups)});
  const size_t slots = grid.call(ExclusiveSum{starts.data(), starts.size()});

  const GroupTables by_group{tables.space(), starts.data()};
  grid.fill(by_group.space.labels, slots, 0xFF);
  grid.fill(by_group.space.sums, slots);
  run_teams(grid, graph, PourEdges{graph.view(), members.data(), group_of.data(), by_group});

  spent = {};
  run_teams(grid, groups, slots / groups, CountLabels{by_group, merged.offsets.data()});
  const size_t edges = grid.call(ExclusiveSum{merged.offsets.data(), merged.offsets.size()});
  merged.neighbours = grid.array<int32_t>(edges);
  merged.weights = grid.array<int64_t>(edges);
  run_teams(
      grid, groups, slots / groups,
      PackTables{by_group, merged.offsets.data(), merged.neighbours.data(), merged.weights.data()});
  return merged;
}

}  // namespace scpipe::graph
