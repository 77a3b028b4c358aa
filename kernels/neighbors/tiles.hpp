#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/math/atomics.hpp"
#include "kernels/neighbors/keys.hpp"

namespace scpipe {
class Lane;
}

// The search for each query's k nearest points, a tile of queries at a time.
//
// Products only screen the pairs. With m a point near the mean, the squared distance from q to r is
//     (|r - m|^2 - 2 (q - m).r)  +  (|q - m|^2 + 2 (q - m).m),
// a score that a tile takes in float32 and an offset for each query. Both are lowered by more than
// rounding can add. A pair that may still beat the query's worst neighbour is measured by its
// differences, and only that measure is kept. So a result is exact among the points that were
// offered, whatever their order, the other queries, or the arithmetic of the screen.
namespace scpipe::neighbors {

constexpr uint32_t kPanelWidth = 32;
constexpr uint32_t kTileQueries = 128;
constexpr uint32_t kNoPoint = UINT32_MAX;

// Points in slots, kPanelWidth to a panel. A panel has a row for each dimension, and a last one
// with which the scores start; that is infinite in a slot without a point.
struct Panels {
  float* values = nullptr;
  const uint32_t* positions = nullptr;  // for each slot, or kNoPoint
  const float* centre = nullptr;        // m
  int32_t dims = 0;

  SCPIPE_SHARED float* panel(size_t index) const {
    return values + index * (dims + 1) * kPanelWidth;
  }
  SCPIPE_SHARED float* column(size_t slot) const {
    return panel(slot / kPanelWidth) + slot % kPanelWidth;
  }
  // Bounds a score's error, as a share of the squared lengths that enter it.
  SCPIPE_SHARED double rounding() const { return (dims + 16) * 0x1p-23; }
};

struct Queries {
  const float* rows = nullptr;          // of all points
  const uint32_t* positions = nullptr;  // each query's row
  double* offsets = nullptr;
  uint64_t* best = nullptr;  // for each query, a heap of k keys
  int32_t k = 0;

  SCPIPE_SHARED const float* row(size_t query, int32_t dims) const {
    return rows + size_t{positions[query]} * dims;
  }
  // No point with a higher score can be among the query's best.
  SCPIPE_SHARED float bar(size_t query) const {
    const double worst = distance_of(best[query * k]);
    return static_cast<float>(worst * worst - offsets[query]);
  }
};

// What a query's coordinate is multiplied with in a score.
SCPIPE_SHARED float score_factor(float coordinate, float centre) {
  return -2 * (coordinate - centre);
}

// In doubles, and rounded once: UMAP's weights magnify the last bit of a distance.
SCPIPE_SHARED float distance_between(const float* row, const float* other, size_t other_stride,
                                     int32_t dims) {
  const auto square = [=](int32_t dim) {
    const double difference = static_cast<double>(row[dim]) - other[dim * other_stride];
    return difference * difference;
  };
  double sums[4] = {};  // device code can't index a std::array
  int32_t dim = 0;
  for (; dim + 4 <= dims; dim += 4) {
    sums[0] += square(dim);
    sums[1] += square(dim + 1);
    sums[2] += square(dim + 2);
    sums[3] += square(dim + 3);
  }
  for (; dim < dims; ++dim) sums[0] += square(dim);
  return static_cast<float>(::sqrt((sums[0] + sums[1]) + (sums[2] + sums[3])));
}

// Measures a pair that passed the screen.
SCPIPE_SHARED void offer(const Panels& panels, size_t slot, const Queries& queries, size_t query) {
  const uint64_t key = key_of(distance_between(queries.row(query, panels.dims), panels.column(slot),
                                               kPanelWidth, panels.dims),
                              panels.positions[slot]);
  uint64_t* heap = queries.best + query * queries.k;
  if (key < heap[0]) sink(heap, queries.k, 0, key);
}

// For each slot.
struct FillPanels {
  const float* rows;
  Panels panels;

  SCPIPE_SHARED void operator()(size_t slot) const {
    const uint32_t position = panels.positions[slot];
    float* column = panels.column(slot);
    double square = 0;
    for (int32_t dim = 0; dim < panels.dims; ++dim, column += kPanelWidth) {
      *column = position == kNoPoint ? 0 : rows[size_t{position} * panels.dims + dim];
      const double centred = static_cast<double>(*column) - panels.centre[dim];
      square += centred * centred;
    }
    *column =
        position == kNoPoint ? INFINITY : static_cast<float>(square * (1 - panels.rounding()));
  }
};

// For each query. The offsets suit all panels with this centre.
struct StartQueries {
  Panels panels;
  Queries queries;

  SCPIPE_SHARED void operator()(size_t query) const {
    const float* row = queries.row(query, panels.dims);
    double square = 0;
    double product = 0;
    double centre_square = 0;
    for (int32_t dim = 0; dim < panels.dims; ++dim) {
      const double centred = row[dim] - panels.centre[dim];
      const double centre = panels.centre[dim];
      square += centred * centred;
      product += centred * centre;
      centre_square += centre * centre;
    }
    queries.offsets[query] =
        square + 2 * product - panels.rounding() * (square + 2 * ::sqrt(square * centre_square));
    for (int32_t i = 0; i < queries.k; ++i) queries.best[query * queries.k + i] = kNoNeighbor;
  }
};

// Up to kTileQueries queries, and the panels that they are to meet.
struct Tile {
  uint32_t first_query = 0;  // in SearchTiles::order
  uint32_t queries = 0;
  uint32_t first_panel = 0;
  uint32_t panels = 0;
};

// A job for Grid::call(). No query may be in two of its tiles, nor meet a point a second time.
struct SearchTiles {
  Panels panels;
  Queries queries;
  const uint32_t* order = nullptr;  // of the queries; null for their own
  const Tile* tiles = nullptr;
  size_t count = 0;

  SCPIPE_SHARED uint32_t query(const Tile& tile, uint32_t place) const {
    return order == nullptr ? tile.first_query + place : order[tile.first_query + place];
  }

  void on_cpu(int threads) const;
  void on_gpu(Lane& lane) const;
};

// For each query: turns its heap into a list, nearest first.
struct SortBest {
  Queries queries;

  SCPIPE_SHARED void operator()(size_t query) const {
    sort_heap(queries.best + query * queries.k, queries.k);
  }
};

// For each query: takes the next place of the list that it probes in this round, and stands there
// in `order` unless that is null. The order within a list is left to chance; no result depends on
// it.
struct QueueAtList {
  Queries probes;  // sorted
  int32_t round;
  uint32_t* next_places;
  uint32_t* order;

  SCPIPE_SHARED void operator()(size_t query) const {
    const uint32_t list = position_of(probes.best[query * probes.k + round]);
    const uint32_t place = atomic::add(next_places + list, 1);
    if (order != nullptr) order[place] = static_cast<uint32_t>(query);
  }
};

// For each query: if it met fewer than k points, it starts afresh and joins `order`.
struct RestartUnfilled {
  Queries queries;
  uint32_t* count;
  uint32_t* order;

  SCPIPE_SHARED void operator()(size_t query) const {
    uint64_t* heap = queries.best + query * queries.k;
    if (heap[0] != kNoNeighbor) return;
    for (int32_t i = 0; i < queries.k; ++i) heap[i] = kNoNeighbor;
    order[atomic::add(count, 1)] = static_cast<uint32_t>(query);
  }
};

}  // namespace scpipe::neighbors
