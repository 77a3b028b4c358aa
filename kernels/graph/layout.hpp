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
//
// Cells that move side by side draw one cell to be repelled by, and take those that follow it in
// turn. Each still gets every cell with the same chance, and the positions are read in one piece.
namespace scpipe::graph {

constexpr int kMostLayoutDims = 100;
constexpr int kRoundsInAnEpoch = 4;

constexpr uint32_t kCellsInABatch = 2048;

struct Spring {
  int32_t neighbour;
  // In what share of the epochs it pulls, out of 2^32. The lowest bits, which hardly change that,
  // tell its own cell from the others of a batch.
  uint32_t rate;

  SCPIPE_SHARED static Spring of(uint32_t cell, int32_t neighbour, double share) {
    const auto batches = static_cast<uint32_t>(share * (UINT32_MAX / kCellsInABatch));
    return {neighbour, (batches == 0 ? 1 : batches) * kCellsInABatch + cell % kCellsInABatch};
  }
  SCPIPE_SHARED uint32_t cell_in_batch() const { return rate % kCellsInABatch; }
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

// For each cell. Lists the springs by round, then by cell. It runs twice: to count, and with the
// counts' sums.
struct AssignSprings {
  Adjacency graph;
  size_t cells;
  double heaviest;
  // A hub follows about so many of its edges, since only the last ones decide where it ends.
  int64_t most_springs;
  uint64_t key;
  int64_t* offsets;
  Spring* springs;  // null while counting

  SCPIPE_SHARED void operator()(size_t index) const {
    const auto cell = static_cast<int32_t>(index);
    const auto degree = static_cast<uint64_t>(graph.degree(cell));
    int64_t counts[kRoundsInAnEpoch] = {};
    const auto assign = [&](int32_t neighbour, double share) {
      const uint64_t bits = random_bits(key, (uint64_t{1} + cell) * (uint64_t{1} + neighbour));
      if (static_cast<int64_t>((bits >> 32) * degree >> 32) >= most_springs) return;
      const size_t round = bits % kRoundsInAnEpoch;

      if (springs != nullptr) {
        springs[offsets[round * cells + index] + counts[round]] =
            Spring::of(cell, neighbour, share);
      }
      ++counts[round];
    };
    for (int64_t edge = graph.offsets[cell]; edge < graph.offsets[cell + 1]; ++edge) {
      assign(graph.neighbours[edge], static_cast<double>(graph.weights[edge]) / heaviest);
    }
    // Without a spring it would never be repelled, and lie wherever the others come to be.
    if (degree == 0) assign(cell, 1);
    for (size_t round = 0; round < kRoundsInAnEpoch && springs == nullptr; ++round) {
      offsets[round * cells + index] = counts[round];
    }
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

// One cell's part in a round, as a GPU does it. A CPU does the same for many cells in step.
// kDims is the number of dimensions, or 0 for any.
template <int kDims>
struct FollowSprings {
  LayoutRound round;

  SCPIPE_SHARED void operator()(size_t cell) const {
    float here[kRoom];
    for (int dim = 0; dim < dims(); ++dim) here[dim] = position(cell)[dim];
    const int64_t end = round.offsets[cell + 1];
    uint64_t draws = random_bits(round.key, cell / team::kSizeOnGpu);
    for (int64_t next = round.offsets[cell]; next < end; ++next) {
      while (next < end && !round.springs[next].is_due(round.epoch)) ++next;
      if (next == end) break;
      // An edge is sampled from both its ends, and pulls both each time.
      const float* there = position(round.springs[next].neighbour);
      attract(here, there);
      repel(here, cell, draws);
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
    const float squared = squared_distance(here, there);
    const float pull = round.forces.pull(squared, round.forces.unlikeness(rough_log2(squared)));
    for (int dim = 0; dim < dims(); ++dim) {
      here[dim] += round.step * round.forces.clipped(pull * (there[dim] - here[dim]));
    }
  }

  SCPIPE_SHARED void repel(float* here, size_t cell, uint64_t& draws) const {
    for (int32_t sample = 0; sample < round.forces.negative_samples; ++sample) {
      auto other = static_cast<uint32_t>(draw_cell(draws, round.cells) + cell % team::kSizeOnGpu);
      if (other >= round.cells) other %= round.cells;
      if (other == cell) continue;
      const float* there = position(other);
      const float squared = squared_distance(here, there);
      const float push = round.forces.push(squared, round.forces.unlikeness(rough_log2(squared)));
      for (int dim = 0; dim < dims(); ++dim) {
        here[dim] += round.step * round.forces.clipped(push * (here[dim] - there[dim]));
      }
    }
  }
};

}  // namespace scpipe::graph
