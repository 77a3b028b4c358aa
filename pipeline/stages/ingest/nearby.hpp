#pragma once

#include <functional>
#include <span>

#include "pipeline/engine/analysis.hpp"
#include "pipeline/methods/search/search.hpp"

namespace scpipe::ingest {

// This rank's kept cells where they are compared with the reference's.
struct Query {
  std::span<const float> rows;  // `width` for each cell, of which the first `dims` count
  int32_t width = 0, dims = 0;
  // If given, what is taken off each cell: a row of `width` for each batch.
  std::span<const float> shifts;
  std::span<const int32_t> batch_of;

  int64_t cells() const { return std::ssize(rows) / width; }
  float at(int64_t cell, int32_t dim) const {
    return rows[cell * width + dim] - (shifts.empty() ? 0 : shifts[batch_of[cell] * width + dim]);
  }
  std::span<const float> shift_of(int64_t cell) const {
    return shifts.empty() ? shifts : shifts.subspan(size_t{1} * batch_of[cell] * width, dims);
  }
  // `dims` for each of these cells. They are put in `room` unless they lie so already.
  std::span<const float> rows_of(Range cells, Buffer& room, int threads) const;
  // No cell is longer.
  float reach(int threads) const;
};

// Finds the nearest of some points that every rank has whole. Only the constructor is collective.
class Nearby {
 public:
  static Memory least_memory(int64_t points, int64_t dims, int64_t k, bool has_device);

  // `points` must outlive it.
  Nearby(Analysis& analysis, std::span<const float> points, const Query& query, int32_t k,
         bool is_exact);

  // k keys for each, in `room`.
  std::span<const uint64_t> to(std::span<const float> rows, Buffer& room) const;
  // The same for the query, as many cells at a time as there is room for.
  void for_each_part(const std::function<void(Range, std::span<const uint64_t>)>& use) const;

 private:
  const Query& query_;
  size_t k_;
  Grid grid_;
  Communicator alone_;
  BlockStore::Reservation least_, batches_;
  Analysis::Room part_;
  neighbors::AllPoints points_;
  std::optional<neighbors::Search> search_;
};

}  // namespace scpipe::ingest
