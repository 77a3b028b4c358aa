#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/engine/analysis.hpp"
#include "pipeline/engine/report_hints.hpp"
#include "pipeline/report/summary.hpp"

namespace scpipe::report {

// A threshold that a stage set for each group of an obs column.
struct GroupLimits {
  std::string by;
  bool is_upper = false;
  std::map<std::string, double> of_group;
};

// An obs column that gets a plot.
//
// A stage leaves 0 for the cells that were removed before it ran. Such a cell takes its value from
// `stand_in` if that has one, and has none if `witness` is 0 too.
struct MetricSource {
  std::string column, kind;
  const Column* values = nullptr;
  const Column* stand_in = nullptr;
  const Column* witness = nullptr;
  std::vector<Threshold> thresholds;
  std::vector<GroupLimits> limits;
};

// The usual quality metrics, the doublet score, and whatever else a stage set a threshold on.
std::vector<MetricSource> choose_metrics(const ReportHints& hints, const Table& obs,
                                         const Mapping& uns);

}  // namespace scpipe::report
