#pragma once

#include <optional>
#include <vector>

#include "pipeline/engine/analysis.hpp"
#include "pipeline/engine/report_hints.hpp"
#include "pipeline/report/summary.hpp"

// What var and uns hold. One rank can read it alone.
namespace scpipe::report {

std::optional<VariableGenes> variable_genes_of(const Analysis& analysis);
std::vector<Components> components_of(const ReportHints& hints, const Mapping& uns);
std::vector<Markers> markers_of(const ReportHints& hints, const Mapping& uns);

}  // namespace scpipe::report
