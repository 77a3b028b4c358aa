#pragma once

#include "kernels/graph/adjacency.hpp"
#include "kernels/graph/forces.hpp"

namespace scpipe {
class Lane;
}

// UMAP's epochs, without races. In a round, each cell follows its own edges among the others' last
// positions. An epoch spreads the edges over several rounds, so that a cell has about one in each,
// and both ends follow it in the same one. With a single round, pulls would not be mutual, and long
// branches would buckle.
namespace scpipe::graph {

constexpr int kMostLayoutDims = 100;
constexpr int kRoundsInAnEpoch = 4;

struct Spring {
  int32_t cell, neighbour;
  uint32_t rate;  // in what share of the epochs it pulls, out of 2^32

  // When its rate, added up over the epochs from 1, wraps round.
  SCPIPE_SHARED bool is_due(uint32_t epoch) const { return rate * epoch <= rate; }
};

// A team for each node.
struct FindHeaviest {
  Adjacency graph;
  int64_t* heaviest;

  SCPIPE_SHARED void operator()(size_t index) const {
    int64_t most = 0;
    graph.share(team::task(index), team::member(index),
                [&](int32_t, int64_t weight) { most = weight > most ? weight : most; });
    most = team::max(most);
    if (team::member(index) == 0) atomic::max(heaviest, most);
  }
};

// Lists the springs by round, then by cell. It runs twice: to count, and with the counts' sums.
struct AssignSprings {
  Adjacency graph;
  size_t cells;
  double heaviest;
  uint64_t key;
  int64_t* offsets;
  Spring* springs;  // null while counting

  SCPIPE_SHARED void operator()(size_t index) const {
    const size_t round = index / cells;
    const auto cell = static_cast<int32_t>(index % cells);
    int64_t count = 0;
    const auto assign = [&](int32_t neighbour, double share) {
      const uint64_t pair = (uint64_t{1} + cell) * (uint64_t{1} + neighbour);
      if (random_bits(key, pair) % kRoundsInAnEpoch != round) return;
      const double rate = share * UINT32_MAX;
      if (springs != nullptr) {
        springs[offsets[index] + count] = {cell, neighbour,
                                           rate < 1 ? 1 : static_cast<uint32_t>(rate)};
      }
      ++count;
    };
    for (int64_t edge = graph.offsets[cell]; edge < graph.offsets[cell + 1]; ++edge) {
      assign(graph.neighbours[edge], static_cast<double>(graph.weights[edge]) / heaviest);
    }
    // Without a spring it would never be repelled, and lie wherever the others come to be.
    if (graph.degree(cell) == 0) assign(cell, 1);
    if (springs == nullptr) offsets[index] = count;
  }
};

// A job for Grid::call().
struct LayoutRound {
  const int64_t* offsets;  // this round's, for each cell
  const Spring* springs;
  uint32_t cells;
  int32_t dims;
  Forces forces;
  uint32_t epoch;
  float step;
  uint64_t key;
  const float* before;
  float* after;

  void on_cpu(int threads) const;
  void on_gpu(Lane& lane) const;
};

// One cell's part in a round, as a GPU does it. A CPU gets the same bits from many cells in step.
// kDims is the number of dimensions, or 0 for any.
template <int kDims>
struct FollowSprings {
  LayoutRound round;

  SCPIPE_SHARED void operator()(size_t cell) const {
    float here[kRoom];
    for (int dim = 0; dim < dims(); ++dim) here[dim] = position(cell)[dim];
    const int64_t end = round.offsets[cell + 1];
    for (int64_t next = round.offsets[cell]; next < end; ++next) {
      while (next < end && !round.springs[next].is_due(round.epoch)) ++next;
      if (next == end) break;
      // An edge is sampled from both its ends, and pulls both each time.
      const float* there = position(round.springs[next].neighbour);
      attract(here, there);
      repel(here, cell, random_bits(round.key, next));
      attract(here, there);
    }
    for (int dim = 0; dim < dims(); ++dim) round.after[cell * dims() + dim] = here[dim];
  }

 private:
  static constexpr int kRoom = kDims > 0 ? kDims : kMostLayoutDims;

  SCPIPE_SHARED int dims() const { return kDims > 0 ? kDims : round.dims; }
  SCPIPE_SHARED const float* position(size_t cell) const { return round.before + cell * dims(); }

  SCPIPE_SHARED float squared_distance(const float* here, const float* there) const {
    float sum = Forces::kLeastSquare;
    for (int dim = 0; dim < dims(); ++dim) {
      sum += (here[dim] - there[dim]) * (here[dim] - there[dim]);
    }
    return sum;
  }

  SCPIPE_SHARED void attract(float* here, const float* there) const {
    const float pull = round.forces.pull(squared_distance(here, there));
    for (int dim = 0; dim < dims(); ++dim) {
      here[dim] += round.step * Forces::clipped(pull * (there[dim] - here[dim]));
    }
  }

  SCPIPE_SHARED void repel(float* here, size_t cell, uint64_t draws) const {
    for (int32_t sample = 0; sample < round.forces.negative_samples; ++sample) {
      const size_t other = draw_cell(draws, round.cells);
      if (other == cell) continue;
      const float* there = position(other);
      const float push = round.forces.push(squared_distance(here, there));
      for (int dim = 0; dim < dims(); ++dim) {
        here[dim] += round.step * Forces::clipped(push * (here[dim] - there[dim]));
      }
    }
  }
};

}  // namespace scpipe::graph
