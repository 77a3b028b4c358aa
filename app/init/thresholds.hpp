#pragma once

#include <optional>

#include "app/init/input_choice.hpp"

namespace scpipe::init {

// Filters that suit the sampled cells, and about what they will leave.
struct Thresholds {
  int64_t median_genes = 0;  // or the mean, where no whole cell was read
  int64_t min_genes = 1;
  std::optional<double> median_percent_mt;
  bool cuts_mt = false;
  int64_t min_cells = 1;
  int64_t cells_left = 0, genes_left = 0;
  // Whether each sampled file keeps enough cells to be a batch of its own.
  bool files_are_large = true;
};

// A batch with fewer cells may be left with one, and gives no variances worth having.
constexpr int64_t kFewestCellsInBatch = 30;

Thresholds choose_thresholds(const InputChoice& input);

}  // namespace scpipe::init
