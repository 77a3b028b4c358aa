#pragma once

#include <span>
#include <vector>

#include "pipeline/engine/analysis.hpp"
#include "pipeline/methods/groups.hpp"

namespace scpipe::scrublet {

// What every rank knows of a sample, by scanpy's recipe for Scrublet.
struct Sample {
  int32_t group = 0;
  int64_t kept_cells = 0;
  int64_t cells = 0;  // those with enough genes to be scored
  double median_total = 0;
  std::vector<int32_t> genes;  // the variable ones, as ascending columns of the counts
  int64_t entries = 0;         // in those genes, at most
};

struct Samples {
  View counts;
  Groups groups;
  std::vector<Sample> all;  // the named groups that have a kept cell
  // For each of this rank's cells: its counts in the genes that its sample detects, or NaN if it is
  // not to be scored.
  std::vector<double> totals;

  // What choose_genes() reserves for each sample that shares its passes.
  static Memory memory_for_each(int64_t genes);
  // So many share a pass at most, which bounds their tables of genes whatever the limits.
  static int64_t most_in_a_wave(int64_t genes) { return divide_up(int64_t{1} << 22, genes); }

  // Collective. Fills `all` and `totals`, in two passes for as many samples as there is room for.
  void choose_genes(Analysis& analysis);

  // Some samples, for one pass.
  struct Wave {
    Wave(const Samples& samples, std::span<const Sample> members);
    // The counts of its cells, each only in its sample's `columns`.
    View within(const std::vector<std::vector<int32_t>>& columns) const;

    View view;
    Pass pass;
    std::vector<int32_t> member_of;  // for each cell; 0 for those of other samples
  };
};

}  // namespace scpipe::scrublet
