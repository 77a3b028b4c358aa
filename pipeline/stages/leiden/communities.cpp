#include "pipeline/stages/leiden/communities.hpp"

#include <bit>
#include <numeric>

#include "core/log.hpp"
#include "kernels/backend/sort_and_scan.hpp"
#include "kernels/graph/local_moves.hpp"
#include "kernels/graph/refinement.hpp"

namespace scpipe::leiden {
namespace {

using namespace graph;

constexpr size_t kMostTurns = 8;
// A hub has so many edges, and so many times the mean.
constexpr size_t kLeastHubEdges = 4096;
constexpr size_t kHubDegrees = 64;
// What these leave undone falls to the next level.
constexpr int kMostMoveSweeps = 256;
constexpr int kMostMergeSweeps = 4;
// Copies of a cell all want the same move, and block each other. It is a jam once fewer than one in
// this many of a long queue get through. They then come in more turns, up to a limit.
constexpr size_t kJam = 64;
constexpr size_t kLongQueue = 64 * kJam;
constexpr uint32_t kMostTurnsInAJam = 128;
// Without a number of iterations, it stops when this many in a row have gained less than so much.
constexpr int kPatience = 2;
constexpr double kLeastGain = 1e-4;
// On a small graph chance makes a difference of half a percent, and the best of a few starts is
// cheap.
constexpr size_t kMostStarts = 4;
constexpr size_t kEdgesForAllStarts = 400'000;

int64_t sum_of(const std::vector<int64_t>& values) {
  return std::accumulate(values.begin(), values.end(), int64_t{0});
}

class Search {
 public:
  Search(const Grid& grid, const Graph& graph, double resolution, uint64_t key)
      : grid_(grid),
        graph_(graph),
        tables_(grid, graph),
        strength_(std::max(static_cast<double>(sum_of(grid.download(graph.strengths))), 1.0)),
        resolution_(resolution),
        penalty_(resolution / strength_),
        key_(key),
        communities_(own_labels(grid, graph.nodes())),
        marks_(grid.array<int64_t>(graph.nodes() + 1)),
        queue_(grid.array<int32_t>(graph.nodes())),
        proposals_(grid.filled<int32_t>(graph.nodes(), 0xFF)),
        accepted_(grid.array<uint8_t>(graph.nodes())) {}

  // Moves nodes, refines the communities, and goes on with the refined parts as the nodes.
  void iterate() {
    Graph merged;
    const Graph* level = &graph_;
    Labels community = std::exchange(communities_, own_labels(grid_, graph_.nodes()));
    while (true) {
      const size_t nodes = level->nodes();
      const auto totals = add_by_label(grid_, community, 2 * nodes, level->strengths.data());
      const bool is_jammed = move_nodes(*level, community, totals);
      Labels part = refine(*level, community, totals);
      size_t parts = renumber(grid_, part, nodes);
      const bool is_last = parts == nodes || (is_jammed && (nodes - parts) * kJam < nodes);
      if (is_last) {
        // Each node stands for connected cells, so this makes every community connected.
        part = connected_parts(grid_, *level, community.data());
        parts = renumber(grid_, part, nodes);
      }
      relabel(grid_, communities_, part);
      merged = merge(grid_, *level, part, parts, tables_, merged);
      level = &merged;
      if (is_last) return score(merged);
      community = lift(grid_, community, part, parts);
      renumber(grid_, community, 2 * nodes);
    }
  }

  double modularity() const { return modularity_; }
  Communities result() const { return {grid_.download(communities_), count_, modularity_}; }

 private:
  // Gives every node a turn, and then those that were marked meanwhile, until there are none.
  // `made`, if given, counts what the turns carry out. Returns whether it ended in a jam.
  template <typename TakeTurn>
  bool sweep(const Graph& level, int most_sweeps, int64_t* made, TakeTurn take_turn) {
    const size_t nodes = level.nodes();
    size_t queued = nodes;
    const Labels all = own_labels(grid_, nodes);
    const int32_t* queue = all.data();
    const auto most_edges =
        static_cast<int64_t>(std::max(kLeastHubEdges, kHubDegrees * level.edges() / nodes));
    uint32_t least_turns = 2;
    for (int done = 0; done < most_sweeps && queued > 0; ++done) {
      grid_.fill(marks_.data(), nodes + 1);
      // Enough that few neighbours act at once.
      const size_t crowding = queued * (level.edges() / nodes) / nodes;
      const auto turns = std::max(
          least_turns, static_cast<uint32_t>(std::bit_ceil(std::min(crowding, kMostTurns))));
      const uint64_t key = random_bits(key_, sweeps_++);
      const bool may_jam = made != nullptr && queued >= kLongQueue;
      if (may_jam) grid_.fill(made, 1);
      for (uint32_t turn = 0; turn < turns; ++turn) {
        take_turn(Turn{queue, queued, key, turns, turn, most_edges},
                  divide_up<size_t>(queued, turns));
      }
      queued = grid_.call(ExclusiveSum{marks_.data(), nodes + 1});
      if (may_jam && grid_.read(made) * kJam < queued) {
        if (turns >= kMostTurnsInAJam) return true;
        least_turns = std::min(4 * turns, kMostTurnsInAJam);
      }
      if (queued > 0) grid_.run(nodes, ListMarked{marks_.data(), queue_.data()}, 1 << 16);
      queue = queue_.data();
    }
    return false;
  }

  bool move_nodes(const Graph& level, const Labels& community,
                  const BackendArray<int64_t>& totals) {
    const auto traffic = grid_.filled<int64_t>(totals.size());
    const auto top_ranks = grid_.filled<uint64_t>(totals.size());
    const auto ranks = grid_.array<uint64_t>(level.nodes());
    const auto made = grid_.filled<int64_t>(1);
    const Moves moves{.graph = level.view(),
                      .nodes = static_cast<int32_t>(level.nodes()),
                      .penalty = penalty_,
                      .community = community.data(),
                      .totals = totals.data(),
                      .traffic = traffic.data(),
                      .top_ranks = top_ranks.data(),
                      .proposals = proposals_.data(),
                      .ranks = ranks.data(),
                      .accepted = accepted_.data(),
                      .marks = marks_.data(),
                      .made = made.data()};
    const size_t degree = level.edges() / level.nodes();
    return sweep(level, kMostMoveSweeps, made.data(), [&](const Turn& turn, size_t tasks) {
      run_teams(grid_, tasks, degree, ProposeMove{moves, tables_.space(), turn});
      run_teams(grid_, tasks, degree, JudgeMove{moves, turn});
      grid_.run(tasks, MakeMove{moves, turn});
    });
  }

  Labels refine(const Graph& level, const Labels& community,
                const BackendArray<int64_t>& community_totals) {
    Labels part = grid_.array<int32_t>(level.nodes());
    const auto totals = grid_.array<int64_t>(level.nodes());
    const auto outward = grid_.array<int64_t>(level.nodes());
    const Merges merges{.graph = level.view(),
                        .penalty = penalty_,
                        .community = community.data(),
                        .community_totals = community_totals.data(),
                        .part = part.data(),
                        .totals = totals.data(),
                        .outward = outward.data(),
                        .proposals = proposals_.data(),
                        .accepted = accepted_.data(),
                        .marks = marks_.data()};
    run_teams(grid_, level, StartAlone{merges});
    const size_t degree = level.edges() / level.nodes();
    sweep(level, kMostMergeSweeps, nullptr, [&](const Turn& turn, size_t tasks) {
      run_teams(grid_, tasks, degree, ProposeMerge{merges, tables_.space(), turn});
      run_teams(grid_, tasks, degree, JudgeMerge{merges, turn});
      grid_.run(tasks, MakeMerge{merges, turn});
    });
    return part;
  }

  // From the graph with a node for each community.
  void score(const Graph& merged) {
    const std::vector<int64_t> strengths = grid_.download(merged.strengths);
    double expected = 0;
    for (const int64_t strength : strengths) {
      const double share = static_cast<double>(strength) / strength_;
      expected += share * share;
    }
    const int64_t inside = sum_of(strengths) - sum_of(grid_.download(merged.weights));
    modularity_ = static_cast<double>(inside) / strength_ - resolution_ * expected;
    count_ = merged.nodes();
    log::debug("leiden: modularity {:.6f} in {} clusters after {} sweeps", modularity_, count_,
               sweeps_);
  }

  const Grid& grid_;
  const Graph& graph_;
  Tables tables_;
  double strength_, resolution_, penalty_;
  uint64_t key_;
  uint64_t sweeps_ = 0;

  Labels communities_;
  size_t count_ = 0;
  double modularity_ = 0;

  BackendArray<int64_t> marks_;
  Labels queue_, proposals_;
  BackendArray<uint8_t> accepted_;
};

Communities search_once(const Grid& grid, const Graph& graph, double resolution, int64_t iterations,
                        uint64_t key) {
  Search search(grid, graph, resolution, key);
  int64_t done = 0;
  for (int idle = 0; iterations < 0 ? idle < kPatience : done < iterations; ++done) {
    const double before = search.modularity();
    search.iterate();
    idle = done > 0 && search.modularity() - before < kLeastGain ? idle + 1 : 0;
  }
  Communities communities = search.result();
  communities.iterations = done;
  return communities;
}

}  // namespace

Communities find_communities(const Grid& grid, const Graph& graph, double resolution,
                             int64_t iterations, uint64_t key) {
  const size_t starts =
      std::clamp<size_t>(kEdgesForAllStarts / (graph.edges() + graph.nodes()), 1, kMostStarts);
  Communities best;
  for (size_t start = 0; start < starts; ++start) {
    Communities found = search_once(grid, graph, resolution, iterations, random_bits(key, start));
    if (start == 0 || found.modularity > best.modularity) best = std::move(found);
  }
  return best;
}

}  // namespace scpipe::leiden
