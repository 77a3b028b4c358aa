#pragma once

#include <functional>

#include "pipeline/stages/scrublet/samples.hpp"

namespace scpipe::scrublet {

// A cell's counts in its sample's variable genes, which are numbered from 0.
struct Cell {
  std::span<const int32_t> genes;
  std::span<const float> counts;
  double total = 0;  // as in Samples::totals
};

struct Work {
  // The memory that score() will reserve.
  std::function<Memory(const Sample&)> memory;
  // On one rank. From the sample's cells, in their order, a score for each.
  std::function<std::vector<double>(const Sample&, const std::vector<Cell>&)> score;
};

// Collective. Sends each of `chosen` to a rank to be scored, in one pass for as many as there is
// room for. Returns a score, or NaN, for each of this rank's cells.
std::vector<double> score_on_ranks(Analysis& analysis, const Samples& samples,
                                   std::span<const Sample> chosen, const Work& work);

}  // namespace scpipe::scrublet
