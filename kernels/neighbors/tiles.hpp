#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "kernels/math/atomics.hpp"
#include "kernels/neighbors/keys.hpp"

namespace scpipe {
class Lane;
}

// The search for each query's k nearest points, a tile of queries at a time.
//
// Products only screen the pairs. Measured from a point near the mean, the squared distance from q
// to r is (|r|^2 - 2 q.r) + |q|^2: a score, and an offset for each query. Both are lowered by more
// than rounding can add. A point that may still beat the query's worst neighbour joins its
// candidates. Whenever those are 2k or so, they are measured by their differences and cut down to
// k. So a result is exact among the points that were met, whatever their order, the other queries,
// or the arithmetic of the screen.
namespace scpipe::neighbors {

constexpr uint32_t kPanelWidth = 16;
constexpr uint32_t kGpuTileQueries = 64;
constexpr uint32_t kCpuTileQueries = 120;
constexpr uint32_t kNoPoint = UINT32_MAX;

// Points in the back end's memory, and the frame that all panels and queries of a search share.
struct Space {
  const float* rows = nullptr;
  int32_t dims = 0;
  const float* centre = nullptr;
  float scale = 1;  // a power of two that brings every point within 128 of the centre, for float16

  SCPIPE_SHARED const float* row(size_t position) const { return rows + position * dims; }
};

// For each point: raises `largest`, a float's bits, to its squared distance from the centre.
struct FindExtent {
  Space space;
  int32_t* largest;

  SCPIPE_SHARED void operator()(size_t position) const {
    float square = 0;
    for (int32_t dim = 0; dim < space.dims; ++dim) {
      const float centred = space.row(position)[dim] - space.centre[dim];
      square += centred * centred;
    }
    atomic::max(largest, same_bits<int32_t>(square));
  }
};

// Points in slots, kPanelWidth to a panel, in the form that the back end's screen reads.
struct Panels {
  Space space;
  const uint32_t* positions = nullptr;  // for each slot, or kNoPoint
  std::byte* values = nullptr;

  // A GPU takes 32 float16 at a time, and two of them hold the squared length.
  SCPIPE_SHARED static int32_t chunks(int32_t dims) { return (dims + 2 + 31) / 32; }
  static int64_t slot_bytes(int32_t dims, bool on_gpu) {
    return on_gpu ? int64_t{64} * chunks(dims) : int64_t{4} * (dims + 1);
  }
};

// A job for Grid::call().
struct FillPanels {
  Panels panels;
  size_t slots = 0;

  void on_cpu(int threads) const;
  void on_gpu(Lane& lane) const;
};

// A query's candidates are k keys, once it has a worst neighbour, and then slots yet to be
// measured.
struct Queries {
  const float* rows = nullptr;          // of all points
  const uint32_t* positions = nullptr;  // each query's row
  uint64_t* candidates = nullptr;
  uint32_t* counts = nullptr;
  float* worst = nullptr;  // the squared distance of the farthest key, or infinity
  int32_t k = 0;
  uint32_t full = 0;  // with so many, they are cut down

  // A cut takes a warp about as long for a few as for a hundred.
  static int64_t full_for(int64_t k, bool on_gpu) {
    return std::max(2 * k, on_gpu ? std::clamp<int64_t>(4 * k, 32, 128) : 0);
  }
  SCPIPE_SHARED size_t room() const { return full + kPanelWidth; }
  SCPIPE_SHARED uint64_t* best(size_t query) const { return candidates + query * room(); }
  SCPIPE_SHARED uint32_t measured(size_t query) const { return worst[query] < INFINITY ? k : 0; }
  SCPIPE_SHARED const float* row(size_t query, int32_t dims) const {
    return rows + size_t{positions[query]} * dims;
  }
};

// Bounds the error of float32 sums over so many dimensions, as a share of the squares in them.
SCPIPE_SHARED float rounding(int32_t dims) {
  return static_cast<float>(dims + 16) * 0x1p-22F;
}

// For each query.
struct StartQueries {
  Queries queries;

  SCPIPE_SHARED void operator()(size_t query) const {
    queries.counts[query] = 0;
    queries.worst[query] = INFINITY;
  }
};

// Up to the back end's number of queries, and the panels that they are to meet.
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

// A job for Grid::call(). Leaves each query, which has met k points, with its k keys.
struct FinishQueries {
  Panels panels;
  Queries queries;
  size_t count = 0;
  bool sorts = true;  // nearest first

  void on_cpu(int threads) const;
  void on_gpu(Lane& lane) const;
};

// On a CPU: measures a query's `count` candidates, which are at least k, and keeps the nearest.
void keep_nearest(const Panels& panels, const Queries& queries, size_t query, uint32_t count);

// For each of the k keys of each finished query.
struct ListPositions {
  Queries queries;
  uint32_t* positions;

  SCPIPE_SHARED void operator()(size_t index) const {
    positions[index] = position_of(queries.best(index / queries.k)[index % queries.k]);
  }
};

// The same for the whole keys, at each query's position.
struct ListKeys {
  Queries queries;
  uint64_t* keys;

  SCPIPE_SHARED void operator()(size_t index) const {
    const size_t query = index / queries.k, place = index % queries.k;
    keys[size_t{queries.positions[query]} * queries.k + place] = queries.best(query)[place];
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
    const uint32_t place = atomic::add(next_places + position_of(probes.best(query)[round]), 1);
    if (order != nullptr) order[place] = static_cast<uint32_t>(query);
  }
};

// For each query: if it met fewer than k points, it starts afresh and joins `order`.
struct RestartUnfilled {
  Queries queries;
  uint32_t* count;
  uint32_t* order;

  SCPIPE_SHARED void operator()(size_t query) const {
    if (queries.counts[query] >= static_cast<uint32_t>(queries.k)) return;
    queries.counts[query] = 0;
    order[atomic::add(count, 1)] = static_cast<uint32_t>(query);
  }
};

}  // namespace scpipe::neighbors
