#pragma once

#include <span>
#include <vector>

#include "pipeline/methods/tally.hpp"

namespace scpipe::guides {

// The Poisson-Gaussian mixture of Replogle et al. (2022) on the log2 of each guide's non-zero
// counts. A guide's fit leans on that of all guides, since it may have few cells.
//
// `counts` has a guide, a count and its cells, in order; `cells` has how many could have each
// guide. Returns for each guide the least count that is likelier the Gaussian's, or infinity.
std::vector<double> fit_thresholds(std::span<const PairTally::Entry> counts,
                                   std::span<const int64_t> cells, int threads);

}  // namespace scpipe::guides
