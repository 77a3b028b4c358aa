#pragma once

#include <optional>
#include <vector>

#include "pipeline/engine/analysis.hpp"
#include "pipeline/engine/report_hints.hpp"
#include "pipeline/input/input.hpp"
#include "pipeline/report/summary.hpp"

namespace scpipe::report {

// Collective. All but what is known only once the run has ended. It is whole on rank 0.
Summary gather_summary(const Config& config, const Input& input, const ReportHints& hints,
                       Analysis& analysis);

// From the summary's times: the filters, and the other stages that removed something.
std::vector<Filter> filters_of(const std::vector<StageConfig>& stages, const Summary& summary);

std::optional<VariableGenes> variable_genes_of(const Analysis& analysis);
std::vector<Components> components_of(const ReportHints& hints, const Mapping& uns);
std::vector<Markers> markers_of(const ReportHints& hints, const Mapping& uns);

}  // namespace scpipe::report
