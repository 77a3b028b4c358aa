#pragma once

#include "kernels/graph/turns.hpp"
#include "kernels/graph/weight_table.hpp"

// Leiden's moves of single nodes, many at a time. Each node of a turn proposes its best move. It
// makes it only if it would still gain, whichever of the proposals that rank higher are carried
// out. So every turn raises the modularity, and the highest proposal always goes through.
namespace scpipe::graph {

struct Moves {
  Adjacency graph;
  int32_t nodes;
  // The resolution over the graph's whole strength. Gains are in units of weight.
  double penalty;
  // Communities go up to 2 x nodes: a node that wants to be alone founds the one at nodes + node.
  int32_t* community;
  int64_t* totals;  // each community's strength
  // For each community: the strength that proposes to come or go, and the highest rank among that.
  int64_t* traffic;
  uint64_t* top_ranks;
  // For each node.
  int32_t* proposals;
  uint64_t* ranks;  // the gain as a float, then the node
  uint8_t* accepted;
  int64_t* marks;  // for the next sweep
  int64_t* made;   // counts the moves
};

// A team for each node of the turn.
struct ProposeMove {
  Moves moves;
  TableSpace space;
  Turn turn;

  SCPIPE_SHARED void operator()(size_t index) const {
    const int32_t node = turn.node(team::task(index));
    if (node == kNone) return;
    const int member = team::member(index);
    if (member == 0) moves.marks[node] = 0;
    if (moves.graph.degree(node) > turn.most_edges) return;

    const int32_t own = moves.community[node];
    int64_t inside = 0;
    int64_t all = 0;
    moves.graph.share(node, member, [&](int32_t neighbour, int64_t weight) {
      inside += moves.community[neighbour] == own ? weight : 0;
      all += weight;
    });
    inside = team::sum(inside);
    all = team::sum(all);
    const int64_t strength = moves.graph.strengths[node];
    const double price = moves.penalty * static_cast<double>(strength);
    const double staying =
        static_cast<double>(inside) - price * static_cast<double>(moves.totals[own] - strength);
    if (staying >= static_cast<double>(all - inside)) return;

    team::Choice best = best_label(
        moves.graph, space, node, member,
        [&](int32_t neighbour) {
          const int32_t other = moves.community[neighbour];
          return other == own ? kNone : other;
        },
        [&](int32_t other, int64_t weight) {
          return static_cast<double>(weight) - price * static_cast<double>(moves.totals[other]);
        });
    if (best.score < 0 && moves.totals[moves.nodes + node] == 0) best = {0, moves.nodes + node};
    constexpr double kRounding = 1e-12;
    const double gain = best.score - staying;
    if (member != 0 || gain <= kRounding * static_cast<double>(strength)) return;

    const uint64_t rank = uint64_t{same_bits<uint32_t>(static_cast<float>(gain))} << 32 | node;
    moves.proposals[node] = best.label;
    moves.ranks[node] = rank;
    atomic::add(moves.traffic + own, strength);
    atomic::add(moves.traffic + best.label, strength);
    atomic::max(moves.top_ranks + own, rank);
    atomic::max(moves.top_ranks + best.label, rank);
  }
};

// A team for each node of the turn. Also marks the nodes that should think again.
struct JudgeMove {
  Moves moves;
  Turn turn;

  SCPIPE_SHARED void operator()(size_t index) const {
    const int32_t node = turn.node(team::task(index));
    if (node == kNone || moves.proposals[node] == kNone) return;
    const int member = team::member(index);
    const int32_t from = moves.community[node];
    const int32_t to = moves.proposals[node];
    const uint64_t rank = moves.ranks[node];

    int64_t lost = 0;
    moves.graph.share(node, member, [&](int32_t neighbour, int64_t weight) {
      if (moves.proposals[neighbour] == kNone || moves.ranks[neighbour] < rank) return;
      if (moves.community[neighbour] == to) lost += weight;
      if (moves.proposals[neighbour] == from) lost += weight;
    });
    const int64_t strength = moves.graph.strengths[node];
    const auto rivals = [&](int32_t at) {
      return moves.top_ranks[at] == rank ? 0.0 : static_cast<double>(moves.traffic[at] - strength);
    };
    const double risk = static_cast<double>(team::sum(lost)) +
                        moves.penalty * static_cast<double>(strength) * (rivals(from) + rivals(to));
    const bool accepted = risk < same_bits<float>(static_cast<uint32_t>(rank >> 32));
    if (member == 0) {
      moves.accepted[node] = accepted ? 1 : 0;
      if (!accepted) store_alike(moves.marks + node, 1);
    }
    if (!accepted) return;
    moves.graph.share(node, member, [&](int32_t neighbour, int64_t) {
      if (moves.community[neighbour] != to || moves.proposals[neighbour] != kNone) {
        store_alike(moves.marks + neighbour, 1);
      }
    });
  }
};

struct MakeMove {
  // A sample serves, and keeps the threads from queueing at the counter.
  static constexpr int64_t kCountedEvery = 16;

  Moves moves;
  Turn turn;

  SCPIPE_SHARED void operator()(size_t task) const {
    const int32_t node = turn.node(task);
    if (node == kNone || moves.proposals[node] == kNone) return;
    const int32_t from = moves.community[node];
    const int32_t to = moves.proposals[node];
    moves.proposals[node] = kNone;
    store_alike(moves.traffic + from, 0);
    store_alike(moves.traffic + to, 0);
    store_alike(moves.top_ranks + from, 0);
    store_alike(moves.top_ranks + to, 0);
    if (moves.accepted[node] == 0) return;
    moves.community[node] = to;
    if (task % kCountedEvery == 0) atomic::add(moves.made, kCountedEvery);
    atomic::add(moves.totals + from, -moves.graph.strengths[node]);
    atomic::add(moves.totals + to, moves.graph.strengths[node]);
  }
};

}  // namespace scpipe::graph
