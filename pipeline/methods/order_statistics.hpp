#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/communicator.hpp"

namespace scpipe {

// Collective. The exact median of all ranks' values, which are not NaN; empty if there are none.
// No value leaves its rank.
std::optional<double> global_median(std::span<const double> values, Communicator& ranks);

// Collective. The same for each of `groups` groups, leaving NaN out, and NaN for an empty group.
// `group_of` has each value's, or is empty if there is one group.
std::vector<double> group_medians(std::span<const double> values, std::span<const int32_t> group_of,
                                  int32_t groups, Communicator& ranks);

// Collective. The largest size of all ranks' values, or NaN if there is one.
float largest_magnitude(std::span<const float> values, int threads, Communicator& ranks);

// As numpy computes them, on one rank. `sorted` is not empty.
double median_of_sorted(std::span<const double> sorted);
double percentile_of_sorted(std::span<const double> sorted, double percent);

}  // namespace scpipe
