#pragma once

#include <memory>

#include "pipeline/engine/step.hpp"
#include "pipeline/stages/hvg/work.hpp"

// The flavor pearson_residuals: the variance of each gene's clipped residuals from a model in which
// it has the same share of every cell's counts.
namespace scpipe::hvg {

// Goes beside the step that takes each batch's moments, and finds each cell's total.
std::unique_ptr<Step> total_cells(const Settings& settings, Work& work);

// The second pass.
std::unique_ptr<Step> rate_residuals(const Settings& settings, Work& work);
Memory residual_memory(int64_t genes, int64_t groups);

}  // namespace scpipe::hvg
