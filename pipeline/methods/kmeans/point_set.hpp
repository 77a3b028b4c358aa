#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pipeline/engine/analysis.hpp"

namespace scpipe::kmeans {

// All ranks' points, as one set. Every method is collective and gives all ranks the same result.
// All sums are of integers, so it doesn't matter how the points are cut into ranks and chunks.
class PointSet {
 public:
  // What it reserves for so many points on a rank, even if they have to be streamed to the GPU.
  static Memory least_memory(int64_t points);

  struct Assignment {
    int64_t moved = 0;
    double inertia = 0;
    std::vector<int64_t> sizes;
    std::vector<float> means;  // zeros for an empty cluster
  };

  // `coordinates`, with `dims` for each of this rank's points, must outlive the set.
  PointSet(Analysis& analysis, std::span<const float> coordinates, int32_t dims);

  int64_t size() const { return total_; }
  int32_t dims() const { return dims_; }
  // The points at these positions, one after another.
  std::vector<float> at(const std::vector<uint32_t>& positions) const;

  // These three work on each point's squared distance to its nearest centre so far.
  void approach(const std::vector<float>& centre, bool first);
  // Positions drawn in proportion to it, or with key 0 the farthest. Empty if it is 0 everywhere.
  std::vector<uint32_t> draw(uint64_t key, int32_t draws);
  // Its sum after approaching each candidate, in some fixed unit.
  std::vector<int64_t> potentials(const std::vector<float>& candidates);

  void forget_labels();
  // Labels each point with its nearest centre. Takes the same number of centres until forgotten.
  Assignment assign(const std::vector<float>& centres);
  // Of this rank's points.
  std::vector<int32_t> labels() const;

 private:
  void choose_scales();
  void for_each_chunk(const std::function<void(Lane&, const Points&)>& kernel);
  // Runs a kernel that adds to `count` integers, or lowers them, and reduces those over the ranks.
  std::vector<int64_t> reduce(size_t count, Communicator::Reduction how,
                              const std::function<void(Lane&, const Points&, int64_t*)>& kernel);
  Centres upload(const std::vector<float>& centres);

  Analysis& analysis_;
  std::span<const float> coordinates_;
  int32_t dims_;
  int64_t count_, first_, total_, chunk_size_;
  double coordinate_scale_ = 1, distance_scale_ = 1;
  BlockStore::Reservation room_;
  Buffer nearest_, labels_, on_device_, centres_, words_;
  std::vector<int64_t> tally_;
};

}  // namespace scpipe::kmeans
