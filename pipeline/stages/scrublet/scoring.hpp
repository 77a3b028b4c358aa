#pragma once

#include "pipeline/stages/scrublet/sample_exchange.hpp"
#include "pipeline/stages/scrublet/settings.hpp"

namespace scpipe::scrublet {

// The most that score() reserves for a sample with so many cells and variable genes.
Memory scoring_memory(int64_t cells, int64_t genes, const Settings& settings, bool has_device);

// On this rank alone. The score of each cell, and then of each simulated doublet: the chance that
// it is a doublet, judged by how many of its neighbours are simulated (Wolock et al. 2019).
std::vector<double> score(Analysis& analysis, const Sample& sample, const std::vector<Cell>& cells,
                          const Settings& settings);

// The bottom of the valley in the scores' histogram, once that is smoothed until it has two peaks
// (Prewitt and Mendelsohn 1966). Nothing if it never has just two.
std::optional<double> valley_of(std::span<const double> scores);

// What embed() reserves for a sample with so many variable genes.
Memory embedding_memory(int64_t genes, bool has_device);

// On this rank alone. The cells and then the simulated doublets, in the first `dims` principal
// components of the cells. A doublet's counts exist only while its block is projected.
std::vector<float> embed(Analysis& analysis, const Sample& sample, const std::vector<Cell>& cells,
                         int32_t dims, const Settings& settings);

}  // namespace scpipe::scrublet
