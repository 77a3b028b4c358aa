#pragma once

#include <functional>
#include <optional>

#include "pipeline/methods/search/lists.hpp"
#include "pipeline/methods/search/points.hpp"
#include "pipeline/store/memory.hpp"

namespace scpipe::neighbors {

// Finds the k nearest of all points, itself included, for each of this rank's.
//
// The approximate search groups the points into lists by k-means, and looks only in those whose
// centres are nearest to the query. How many is decided on a sample whose true neighbours are
// known.
class Search {
 public:
  // Where the choice is left open, the search is exact up to so many points.
  static constexpr int64_t kMostForExact = 50'000;

  struct Settings {
    int32_t k = 0;
    bool is_exact = true;
    uint64_t seed = 0;
    int64_t batch_bytes = 0;  // beyond the least; it changes no result
    bool sorts = true;        // each query's neighbours, nearest first
    float reach = 0;          // the greatest length of a point that nearest_to() will be given
  };
  struct Probing {
    int32_t lists = 0;
    int32_t probes = 0;
    int64_t sample = 0;
    double recall = 1;  // on the sample
  };

  // What it needs with the smallest batches, beside the points themselves.
  static Memory least_memory(int64_t points, int64_t dims, int64_t k, bool has_device);
  // The batch_bytes to take, and to reserve on the back end, where `spare` is free beside that.
  static int64_t more_for_batches(int64_t queries, int64_t k, Memory spare, bool has_device);

  // Collective. The arguments must outlive it.
  Search(const Grid& grid, Communicator& ranks, const AllPoints& points, const Settings& settings);

  // Nothing if the search is exact, as it also is where probing would have saved little.
  const std::optional<Probing>& probing() const { return probing_; }
  // Each of this rank's points is in one of the batches.
  void run(const std::function<void(const Batch&)>& use, Progress* progress = nullptr) const;

  // For other points, k keys each.
  void nearest_to(std::span<const float> rows, std::span<uint64_t> keys) const;

 private:
  void search(const Space& queries, std::span<const uint32_t> positions,
              std::span<const uint32_t> list_of, const std::function<void(const Batch&)>& use,
              Progress* progress) const;
  void for_each_batch(std::span<const uint32_t> positions, int64_t bytes_for_each,
                      const std::function<void(std::span<const uint32_t>)>& task) const;
  std::vector<uint32_t> nearest(const Space& queries, std::span<const uint32_t> positions,
                                const Lists& among, int32_t k) const;
  void place_centres();
  void train_centres(std::span<const uint32_t> among, int32_t count);
  Probing choose_probes(std::span<const uint32_t> among, Communicator& ranks) const;

  const Grid& grid_;
  const AllPoints& points_;
  Settings settings_;
  BackendArray<float> rows_, mean_, centre_rows_;
  Space space_;
  std::vector<uint32_t> own_;  // the positions of this rank's points
  std::optional<Lists> lists_;

  std::vector<float> centres_;
  std::optional<Lists> centre_list_;
  std::vector<uint32_t> list_of_;
  std::optional<Probing> probing_;
};

}  // namespace scpipe::neighbors
