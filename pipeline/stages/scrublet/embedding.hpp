#pragma once

#include "pipeline/stages/scrublet/sample_exchange.hpp"
#include "pipeline/stages/scrublet/settings.hpp"

namespace scpipe::scrublet {

// What embed() reserves for a sample with so many variable genes.
Memory embedding_memory(int64_t genes, bool has_device);

// On this rank alone. The cells and then the simulated doublets, in the first `dims` principal
// components of the cells. A doublet's counts exist only while its block is projected.
std::vector<float> embed(Analysis& analysis, const Sample& sample, const std::vector<Cell>& cells,
                         int32_t dims, const Settings& settings);

}  // namespace scpipe::scrublet
