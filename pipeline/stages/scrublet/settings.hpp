#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>

#include "core/random.hpp"

namespace scpipe::scrublet {

// Where the choice is left open, the search is exact up to so many cells and doublets.
constexpr int64_t kMostForExact = 20'000;

struct Settings {
  std::optional<std::string> batch_key;
  double sim_doublet_ratio = 2;
  double expected_doublet_rate = 0.05;
  double synthetic_doublet_umi_subsampling = 1;
  std::string knn_dist_metric = "euclidean";
  bool normalize_variance = true;
  bool log_transform = false;
  bool mean_center = true;
  int64_t n_prin_comps = 30;
  std::optional<bool> use_approx_neighbors;
  std::optional<int64_t> n_neighbors;
  std::optional<double> threshold;
  int64_t random_state = 0;

  // All of these are for a sample of so many cells.
  int64_t doublets(int64_t cells) const {
    return std::max<int64_t>(1,
                             static_cast<int64_t>(sim_doublet_ratio * static_cast<double>(cells)));
  }
  int64_t neighbors(int64_t cells) const {
    return n_neighbors.value_or(std::max<int64_t>(1, std::llrint(std::sqrt(cells) / 2)));
  }
  // Raised so that about neighbors() of them are cells.
  int64_t neighbors_with_doublets(int64_t cells) const {
    const int64_t points = cells + doublets(cells);
    const double raised =
        static_cast<double>(neighbors(cells) * points) / static_cast<double>(cells);
    return std::min<int64_t>(points, std::llrint(raised));
  }
  // The key of a simulated doublet's random numbers. It doesn't depend on the other samples.
  uint64_t key_of(int64_t doublet) const {
    return random_bits(random_bits(0, random_state), doublet);
  }
  std::array<int64_t, 2> parents(int64_t doublet, int64_t cells) const {
    return {static_cast<int64_t>(random_bits(key_of(doublet), 0) % cells),
            static_cast<int64_t>(random_bits(key_of(doublet), 1) % cells)};
  }
};

}  // namespace scpipe::scrublet
