#pragma once

#include "kernels/graph/turns.hpp"
#include "kernels/graph/weight_table.hpp"

// Leiden's refinement: inside each community, nodes that are still alone join a neighbouring part.
// A part bears the number of its founder, who never leaves once joined, so parts are connected.
namespace scpipe::graph {

struct Merges {
  Adjacency graph;
  double penalty;
  const int32_t* community;
  const int64_t* community_totals;
  int32_t* part;
  // For each part: its strength, and its weight to the rest of its community.
  int64_t* totals;
  int64_t* outward;
  // For each node.
  int32_t* proposals;
  uint8_t* accepted;
  int64_t* marks;  // for the next sweep

  SCPIPE_SHARED bool is_well_connected(int32_t founder) const {
    const int64_t rest = community_totals[community[founder]] - totals[founder];
    return static_cast<double>(outward[founder]) >=
           penalty * static_cast<double>(totals[founder]) * static_cast<double>(rest);
  }
  // The part that a node joins in this turn, or kNone. It waits if the founder may be leaving; of
  // two that chose each other, the higher goes.
  SCPIPE_SHARED int32_t destination(int32_t node) const {
    const int32_t to = proposals[node];
    if (to == kNone) return kNone;
    return proposals[to] == kNone || (proposals[to] == node && node > to) ? to : kNone;
  }
};

// A team for each node.
struct StartAlone {
  Merges merges;

  SCPIPE_SHARED void operator()(size_t index) const {
    const size_t node = team::task(index);
    int64_t inside = 0;
    merges.graph.share(node, team::member(index), [&](int32_t neighbour, int64_t weight) {
      inside += merges.community[neighbour] == merges.community[node] ? weight : 0;
    });
    inside = team::sum(inside);
    if (team::member(index) != 0) return;
    merges.part[node] = static_cast<int32_t>(node);
    merges.totals[node] = merges.graph.strengths[node];
    merges.outward[node] = inside;
  }
};

// A team for each node of the turn.
struct ProposeMerge {
  Merges merges;
  TableSpace space;
  Turn turn;

  SCPIPE_SHARED void operator()(size_t index) const {
    const int32_t node = turn.node(team::task(index));
    if (node == kNone || merges.graph.degree(node) > turn.most_edges) return;
    const int64_t strength = merges.graph.strengths[node];
    const bool is_alone = merges.part[node] == node && merges.totals[node] == strength;
    if (!is_alone || merges.outward[node] == 0 || !merges.is_well_connected(node)) return;
    const int32_t community = merges.community[node];
    const double price = merges.penalty * static_cast<double>(strength);
    const team::Choice best = best_label(
        merges.graph, space, node, team::member(index),
        [&](int32_t neighbour) {
          return merges.community[neighbour] == community ? merges.part[neighbour] : kNone;
        },
        [&](int32_t part, int64_t weight) {
          if (!merges.is_well_connected(part)) return -1.0;
          return static_cast<double>(weight) - price * static_cast<double>(merges.totals[part]);
        });
    if (team::member(index) == 0 && best.score >= 0) merges.proposals[node] = best.label;
  }
};

// A team for each node of the turn.
struct JudgeMerge {
  Merges merges;
  Turn turn;

  SCPIPE_SHARED void operator()(size_t index) const {
    const int32_t node = turn.node(team::task(index));
    if (node == kNone || merges.proposals[node] == kNone) return;
    const int member = team::member(index);
    const int32_t to = merges.destination(node);
    if (member == 0) {
      merges.accepted[node] = to != kNone ? 1 : 0;
      merges.marks[node] = to != kNone ? 0 : 1;
    }
    if (to == kNone) return;
    // An edge that comes to lie inside was outward from both ends. Between two newcomers, each
    // takes off its own end.
    int64_t enclosed = 0;
    merges.graph.share(node, member, [&](int32_t neighbour, int64_t weight) {
      if (merges.part[neighbour] == to) enclosed += 2 * weight;
      if (merges.destination(neighbour) == to) enclosed += weight;
    });
    enclosed = team::sum(enclosed);
    if (member == 0) atomic::add(merges.outward + to, merges.outward[node] - enclosed);
  }
};

struct MakeMerge {
  Merges merges;
  Turn turn;

  SCPIPE_SHARED void operator()(size_t task) const {
    const int32_t node = turn.node(task);
    if (node == kNone || merges.proposals[node] == kNone) return;
    const int32_t to = merges.proposals[node];
    merges.proposals[node] = kNone;
    if (merges.accepted[node] == 0) return;
    merges.part[node] = to;
    atomic::add(merges.totals + to, merges.graph.strengths[node]);
  }
};

}  // namespace scpipe::graph
