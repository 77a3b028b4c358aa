#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/communicator.hpp"
#include "core/range.hpp"

namespace scpipe::neighbors {

// Collective. `all` has this rank's elements at `mine`, and gets the other ranks' at theirs.
template <typename T>
void share_parts(std::span<T> all, Range mine, Communicator& ranks) {
  const std::vector<Range> parts = ranks.all_gather(std::vector{mine});
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (parts[rank].empty()) continue;
    ranks.broadcast_bytes(
        std::as_writable_bytes(all.subspan(parts[rank].begin, parts[rank].size())), rank);
  }
}

// All ranks' points on the host of each, placed so that their Euclidean neighbours are the
// metric's.
class AllPoints {
 public:
  // The most that it copies.
  static int64_t bytes(int64_t count, int64_t dims, bool is_cosine, int ranks);

  // Collective. `own` must outlive this. A UserError names `stage` if a coordinate is of no use.
  AllPoints(std::span<const float> own, int32_t dims, bool is_cosine, Communicator& ranks,
            int threads, const std::string& stage);
  AllPoints(const AllPoints&) = delete;
  AllPoints& operator=(const AllPoints&) = delete;

  std::span<const float> values() const { return values_; }
  const float* row(size_t position) const { return &values_[position * dims_]; }
  int32_t dims() const { return dims_; }
  int64_t count() const { return count_; }
  // The positions of this rank's.
  Range mine() const { return mine_; }

 private:
  int32_t dims_;
  int64_t count_;
  Range mine_;
  std::vector<float> copy_;
  std::span<const float> values_;
};

}  // namespace scpipe::neighbors
