#pragma once

#include <string>
#include <vector>

#include "pipeline/engine/plan.hpp"

namespace scpipe {

struct StageTime {
  std::string label;
  double seconds = 0;
  // What was left after a stage of the config; -1 for the other parts of a run.
  int64_t cells = -1, genes = -1;
};

// "5 passes over the matrix".
std::string describe(const std::vector<PlannedPass>& passes,
                     const std::vector<std::string>& labels);

// Collective. Runs the passes, and logs a line for each of the first `logged_stages` stages as it
// ends. A shared pass's time is split among its steps by the time that the workers spent on each.
// Returns the time of each label, and last that of loading blocks.
std::vector<StageTime> execute(std::vector<PlannedPass> passes, const Plan& plan,
                               size_t logged_stages, bool blocks_needed_afterwards,
                               Analysis& analysis);

// A stage's line in the log.
void log_stage(const std::string& label, int64_t cells, int64_t genes, double seconds);

}  // namespace scpipe
