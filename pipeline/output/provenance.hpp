#pragma once

#include "pipeline/engine/analysis.hpp"
#include "pipeline/engine/plan.hpp"

namespace scpipe {

// Collective. This run's fingerprint, and the results that the analysis has. The configs of the
// earlier runs that made some of those go to `record`, as `earlier_runs`.
Record lineage_of(const Plan& plan, const Analysis& analysis, const Input& input, Mapping& record);

}  // namespace scpipe
