#pragma once

#include <vector>

#include "kernels/harmony/design.hpp"
#include "pipeline/engine/analysis.hpp"
#include "pipeline/stages/harmony/settings.hpp"

namespace scpipe::harmony {

// The batches of the kept cells. A key with a single level has no effect, and is left out.
struct Batches {
  Design design;
  std::vector<int32_t> of_cell;      // for each of this rank's kept cells
  std::vector<size_t> key_of_level;  // its place in Settings::key

  // Collective.
  static Batches of(Analysis& analysis, const Settings& settings);
};

}  // namespace scpipe::harmony
