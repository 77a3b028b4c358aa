#pragma once

#include <span>
#include <vector>

#include "pipeline/engine/analysis.hpp"

// Symphony (Kang et al. 2021): Harmony's correction with the reference's clusters held still.
// Both functions are collective.
namespace scpipe::ingest {

struct QueryBatches {
  int32_t count = 1;
  std::vector<int32_t> of_cell;  // for each of this rank's kept cells
};

// For so many cells at a time.
Memory correction_memory(int64_t cells, int64_t dims, int64_t clusters, int64_t batches);

// Writes the corrected `coordinates` to `to`, which may be the same. Returns each batch's mean
// correction, batches x dims.
std::vector<float> correct(Analysis& analysis, const model::SoftCentres& centres,
                           const QueryBatches& batches, std::span<const float> coordinates,
                           std::span<float> to, int32_t dims);

// For a reference without Harmony. Every rank passes all of its cells.
model::SoftCentres soft_centres_of(Analysis& analysis, std::span<const float> reference,
                                   int32_t dims);

}  // namespace scpipe::ingest
