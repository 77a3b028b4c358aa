#pragma once

#include <string>

#include "pipeline/config/config.hpp"
#include "pipeline/engine/plan.hpp"
#include "pipeline/input/input.hpp"

namespace scpipe {

// What a rank can't do without. On CPUs, all of it is host memory.
struct MemoryNeeds {
  // Throughout: the process and its libraries, the results for each cell, and the tables by gene.
  Memory held;
  // The most that one step reserves.
  Memory workspace;
  Memory worker;
  // The most that a stage takes on rank 0 alone, if no filter drops a cell.
  Memory alone;

  Memory least() const { return held + workspace + worker; }
  Memory enough() const { return held + workspace.at_least(alone) + worker; }
};

// Before the plan gives up its passes. `scratch_in_memory` is the bytes of scratch files that take
// memory.
MemoryNeeds memory_needs(const Input& input, const Plan& plan, bool has_device,
                         int64_t scratch_in_memory);

// Collective. Shares out the limits. If one can't hold what is needed, a UserError says what would.
MemoryBudget budget_memory(const ResourceConfig& resources, const MemoryNeeds& needs,
                           const Backend& backend, int threads, Communicator& ranks);
std::string too_little_memory(const char* setting, int64_t needed, int64_t enough, int64_t limit);

// Of the stages that work on one rank, and that may not fit `room` there.
void warn_of_lone_work(const Plan& plan, Memory room, bool has_device);

}  // namespace scpipe
