#pragma once

#include <functional>
#include <string>

#include "kernels/backend/grid.hpp"
#include "kernels/graph/weight_table.hpp"

// Graphs in one rank's back-end memory. Nothing here is collective.
namespace scpipe::graph {

// Holds an Adjacency. Rows are sorted only in a graph that undirected() made, so nothing may depend
// on their order in others.
struct Graph {
  BackendArray<int64_t> offsets;
  BackendArray<int32_t> neighbours;
  BackendArray<int64_t> weights, strengths;

  size_t nodes() const { return strengths.size(); }
  size_t edges() const { return neighbours.size(); }
  Adjacency view() const {
    return {offsets.data(), neighbours.data(), weights.data(), strengths.data()};
  }
};

// A number for each node.
using Labels = BackendArray<int32_t>;

// Holds a TableSpace for a graph and for all that are merged from it.
class Tables {
 public:
  Tables(const Grid& grid, const Graph& graph);
  TableSpace space() const { return {labels_.data(), sums_.data()}; }

 private:
  BackendArray<int32_t> labels_;
  BackendArray<int64_t> sums_;
};

// Runs a kernel that wants a team for each of `tasks` rows like the graph's.
template <typename Kernel>
void run_teams(const Grid& grid, size_t tasks, size_t mean_degree, const Kernel& kernel) {
  constexpr size_t kEdgesForAThread = 16384;
  grid.run(tasks * grid.team_size(), kernel, divide_up(kEdgesForAThread, mean_degree + 1));
}
template <typename Kernel>
void run_teams(const Grid& grid, const Graph& graph, const Kernel& kernel) {
  run_teams(grid, graph.nodes(), graph.edges() / graph.nodes(), kernel);
}

// 0, 1, 2...
Labels own_labels(const Grid& grid, size_t nodes);
// Closes the gaps between labels that are below `bound`, and returns how many there are.
size_t renumber(const Grid& grid, const Labels& labels, size_t bound);
// labels[node] = new_labels[labels[node]]
void relabel(const Grid& grid, const Labels& labels, const Labels& new_labels);
// For each group, the label that its nodes share.
Labels lift(const Grid& grid, const Labels& labels, const Labels& group_of, size_t groups);
// The sum of each label's values, or without values the count of its nodes.
BackendArray<int64_t> add_by_label(const Grid& grid, const Labels& labels, size_t bound,
                                   const int64_t* values = nullptr);
// Turns each node's parent into its root.
void climb_to_roots(const Grid& grid, Labels& parents);
// Each node's lowest connected node. With `within`, paths stay among nodes of one label.
Labels connected_parts(const Grid& grid, const Graph& graph, const int32_t* within = nullptr);
// The graph with a node for each group. `spent` is emptied before the new edges take their room.
Graph merge(const Grid& grid, const Graph& graph, const Labels& group_of, size_t groups,
            const Tables& tables, Graph& spent);

// A square CSR matrix in back-end memory.
struct SquareMatrix {
  BackendArray<int64_t> offsets;
  BackendArray<int32_t> columns;
  BackendArray<float> values;
};

// The graph of A + A', with weights scaled so that A's largest is up to 2^31. Zeros are no edges,
// and nor is anything that touches a node which `chosen`, unless it is null, has no byte for.
// A negative or non-finite weight is a UserError that starts with `name`. Unless A is
// symmetric, it calls `before_sorting`, and then takes 48 bytes for each entry.
Graph undirected(
    const Grid& grid, SquareMatrix matrix, const uint8_t* chosen, bool use_weights,
    const std::string& name, const std::function<void()>& before_sorting = [] {});

}  // namespace scpipe::graph
