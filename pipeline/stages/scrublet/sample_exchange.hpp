#pragma once

#include "pipeline/stages/scrublet/outcomes.hpp"

namespace scpipe::scrublet {

// Collective. Sends each of `chosen` to a rank to be scored, in one pass for as many as there is
// room for. Returns a score, or NaN, for each of this rank's cells, and adds to `outcomes` those of
// the samples that it scored.
std::vector<double> score_on_ranks(Analysis& analysis, const Samples& samples,
                                   std::span<const Sample> chosen, const Settings& settings,
                                   std::vector<Outcome>& outcomes);

}  // namespace scpipe::scrublet
