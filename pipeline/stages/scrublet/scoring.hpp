#pragma once

#include "kernels/backend/grid.hpp"
#include "pipeline/stages/scrublet/samples.hpp"
#include "pipeline/stages/scrublet/settings.hpp"

namespace scpipe::scrublet {

// A cell's counts in its sample's variable genes, which are numbered from 0.
struct Cell {
  std::span<const int32_t> genes;
  std::span<const float> counts;
  double total = 0;  // as in Samples::totals
};

// What one of the samples that are scored side by side works with.
struct Scorer {
  Scorer(Analysis& of, int threads, int64_t for_batches)
      : analysis(of), grid(of.backend, threads), batch_bytes(for_batches) {}

  Analysis& analysis;
  Grid grid;
  int64_t batch_bytes;  // as in Search::Settings
};

// The most that score() takes for a sample with so many cells and variable genes, beside the
// batches.
Memory scoring_memory(int64_t cells, int64_t genes, const Settings& settings, bool has_device);

// On this rank alone. The score of each cell, and then of each simulated doublet: the chance that
// it is a doublet, judged by how many of its neighbours are simulated (Wolock et al. 2019).
std::vector<double> score(Scorer& scorer, const Sample& sample, const std::vector<Cell>& cells,
                          const Settings& settings);

// The bottom of the valley in the scores' histogram, once that is smoothed until it has two peaks
// (Prewitt and Mendelsohn 1966). Nothing if it never has just two.
std::optional<double> valley_of(std::span<const double> scores);

// What embed() takes for a sample with so many cells and variable genes.
Memory embedding_memory(int64_t cells, int64_t genes, int64_t dims, bool has_device);

// On this rank alone. The cells and then the simulated doublets, in the first `dims` principal
// components of the cells.
std::vector<float> embed(Scorer& scorer, const Sample& sample, const std::vector<Cell>& cells,
                         int32_t dims, const Settings& settings);

}  // namespace scpipe::scrublet
