#pragma once

#include <string>

#include "pipeline/analysis.hpp"

namespace scpipe {

// Once the input's values have been seen: an error if some are negative, and a warning if they look
// logged, since `stage` expects counts.
void expect_counts(Analysis& analysis, const std::string& stage);

}  // namespace scpipe
