#pragma once

#include <cfloat>
#include <cmath>

#include "core/random.hpp"
#include "kernels/graph/adjacency.hpp"

// Kernels that make the Adjacency of A + A' from a sparse matrix A, whose rows may be in any order.
namespace scpipe::graph {

struct SparseRows {
  const int64_t* offsets;
  const int32_t* columns;
  const float* values;
};

// A team for each row.
struct SurveyWeights {
  SparseRows matrix;
  int32_t* largest;        // a float's bits
  int32_t* first_bad_row;  // with a weight that is negative or not finite

  SCPIPE_SHARED void operator()(size_t index) const {
    const size_t row = team::task(index);
    float most = 0;
    for (int64_t entry = matrix.offsets[row] + team::member(index); entry < matrix.offsets[row + 1];
         entry += team::kSize) {
      const float value = matrix.values[entry];
      if (value > most) most = value;
      if (!(value >= 0 && value <= FLT_MAX)) atomic::min(first_bad_row, static_cast<int32_t>(row));
    }
    most = team::max(most);
    if (team::member(index) == 0) atomic::max(largest, same_bits<int32_t>(most));
  }
};

SCPIPE_SHARED uint32_t whole_weight(float value, double scale) {
  const auto weight = static_cast<uint32_t>(rint(value * scale));
  return weight == 0 ? 1 : weight;
}

// A team for each row. The graphs of neighbors are symmetric, with ascending rows and no zero or
// loop, and need no sorting. Sets `is_irregular` for any other.
struct CheckSymmetry {
  SparseRows matrix;
  int32_t* is_irregular;
  uint64_t* balances;  // kBalances of them, which add up to 0 if each entry has its mirror image

  static constexpr size_t kBalances = 1024;

  SCPIPE_SHARED void operator()(size_t index) const {
    const auto row = static_cast<int32_t>(team::task(index));
    uint64_t balance = 0;
    for (int64_t entry = matrix.offsets[row] + team::member(index); entry < matrix.offsets[row + 1];
         entry += team::kSize) {
      const int32_t column = matrix.columns[entry];
      const float value = matrix.values[entry];
      if (value == 0 || column == row ||
          (entry > matrix.offsets[row] && matrix.columns[entry - 1] >= column)) {
        store_alike(is_irregular, 1);
      }
      const uint64_t low = column < row ? column : row;
      const uint64_t high = column < row ? row : column;
      const uint64_t hash =
          random_bits(random_bits(0, low << 32 | high), same_bits<uint32_t>(value));
      balance += column < row ? hash : 0 - hash;
    }
    balance = team::reduce(balance, [](uint64_t a, uint64_t b) { return a + b; });
    if (team::member(index) == 0) atomic::add(balances + row / 512 % kBalances, balance);
  }
};

// A team for each row of such a matrix.
struct DoubleWeights {
  SparseRows matrix;
  double scale;
  int64_t* weights;
  int64_t* strengths;

  SCPIPE_SHARED void operator()(size_t index) const {
    const size_t row = team::task(index);
    int64_t strength = 0;
    for (int64_t entry = matrix.offsets[row] + team::member(index); entry < matrix.offsets[row + 1];
         entry += team::kSize) {
      strength += weights[entry] = int64_t{2} * whole_weight(matrix.values[entry], scale);
    }
    strength = team::sum(strength);
    if (team::member(index) == 0) strengths[row] = strength;
  }
};

// Keys of `row << shift | column`, each with a weight.
struct EdgeList {
  uint64_t* keys;
  uint32_t* weights;
  int64_t count;
  int shift;

  // Once they are sorted: calls visit(column, weight) for each of the row's distinct columns.
  template <typename Visit>
  SCPIPE_SHARED void merge_row(uint64_t row, Visit visit) const {
    int64_t next = 0;
    for (int64_t end = count; next < end;) {
      const int64_t middle = (next + end) / 2;
      if (keys[middle] >> shift < row) {
        next = middle + 1;
      } else {
        end = middle;
      }
    }
    while (next < count && keys[next] >> shift == row) {
      const uint64_t key = keys[next];
      int64_t weight = 0;
      for (; next < count && keys[next] == key; ++next) weight += weights[next];
      visit(key - (row << shift), weight);
    }
  }
};

// A team for each row. Lists each entry both ways; one that is left out becomes a weightless loop.
struct ListEdges {
  SparseRows matrix;
  const uint8_t* chosen;  // a byte for each node, or null for all
  double scale;           // 0 gives every edge the weight 1
  EdgeList list;

  SCPIPE_SHARED void operator()(size_t index) const {
    const uint64_t row = team::task(index);
    for (int64_t entry = matrix.offsets[row] + team::member(index); entry < matrix.offsets[row + 1];
         entry += team::kSize) {
      uint64_t column = matrix.columns[entry];
      uint32_t weight = whole_weight(matrix.values[entry], scale);
      if (matrix.values[entry] == 0 ||
          (chosen != nullptr && (chosen[row] == 0 || chosen[column] == 0))) {
        column = row;
        weight = 0;
      }
      list.keys[2 * entry] = row << list.shift | column;
      list.keys[2 * entry + 1] = column << list.shift | row;
      list.weights[2 * entry] = list.weights[2 * entry + 1] = weight;
    }
  }
};

struct MeasureRows {
  EdgeList list;
  int64_t* degrees;
  int64_t* strengths;

  SCPIPE_SHARED void operator()(size_t row) const {
    int64_t degree = 0;
    int64_t strength = 0;
    list.merge_row(row, [&](uint64_t column, int64_t weight) {
      degree += column != row ? 1 : 0;
      strength += weight;
    });
    degrees[row] = degree;
    strengths[row] = strength;
  }
};

struct FillRows {
  EdgeList list;
  const int64_t* offsets;
  int32_t* neighbours;
  int64_t* weights;

  SCPIPE_SHARED void operator()(size_t row) const {
    int64_t edge = offsets[row];
    list.merge_row(row, [&](uint64_t column, int64_t weight) {
      if (column == row) return;
      neighbours[edge] = static_cast<int32_t>(column);
      weights[edge++] = weight;
    });
  }
};

}  // namespace scpipe::graph
