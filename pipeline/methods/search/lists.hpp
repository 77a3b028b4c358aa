#pragma once

#include <span>
#include <vector>

#include "core/progress.hpp"
#include "kernels/backend/grid.hpp"
#include "kernels/neighbors/tiles.hpp"

// The back end's side of a search. Nothing here is collective.
namespace scpipe::neighbors {

// Points in panels, list after list.
class Lists {
 public:
  static int64_t bytes(int64_t points, int64_t dims, int64_t lists, bool has_device);

  // One list of these points.
  Lists(const Grid& grid, const Space& space, std::span<const uint32_t> points);
  // `list_of` is by position.
  Lists(const Grid& grid, const Space& space, std::span<const uint32_t> points,
        std::span<const uint32_t> list_of, int32_t lists);

  int32_t count() const { return static_cast<int32_t>(first_panels_.size()) - 1; }
  const Panels& panels() const { return panels_; }
  Range panels_of(int32_t list) const { return {first_panels_[list], first_panels_[list + 1]}; }
  Range all_panels() const { return {0, first_panels_.back()}; }

 private:
  void fill(const Grid& grid, const Space& space, const std::vector<uint32_t>& positions);

  std::vector<int64_t> first_panels_;
  BackendArray<uint32_t> positions_;
  BackendArray<std::byte> values_;
  Panels panels_;
};

// Some points, and the k nearest of each once a search has been made. It takes one search.
class Batch {
 public:
  static int64_t bytes_for_each_query(int64_t k);

  // With `sorts`, a search leaves each query's keys in ascending order.
  Batch(const Grid& grid, const Space& space, std::span<const uint32_t> positions, int32_t k,
        bool sorts = true);

  // There must be at least k points in all lists together.
  void search_all(const Lists& lists, Progress* progress = nullptr);
  // Each query in the lists that `probes`, a batch of the same queries, found for it.
  void search_probed(const Lists& lists, const Batch& probes, Progress* progress = nullptr);

  size_t size() const { return positions_.size(); }
  int32_t dims() const { return dims_; }
  const Queries& queries() const { return queries_; }
  // k for each query.
  std::vector<uint32_t> nearest_positions() const;
  // The same as keys, at the queries' positions in the back end's `keys`.
  void put_keys(uint64_t* keys) const;

 private:
  void add_tiles(Range queries, Range panels, std::vector<Tile>& tiles) const;
  void search(const Lists& lists, const std::vector<Tile>& tiles, const uint32_t* order) const;

  const Grid& grid_;
  int32_t dims_;
  bool sorts_;
  BackendArray<uint32_t> positions_, counts_;
  BackendArray<float> worst_;
  BackendArray<uint64_t> candidates_;
  Queries queries_;
};

}  // namespace scpipe::neighbors
