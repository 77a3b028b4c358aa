#pragma once

#include <map>

#include "pipeline/stages/ingest/new_types.hpp"
#include "pipeline/stages/ingest/settings.hpp"
#include "pipeline/stages/ingest/transfer.hpp"

namespace scpipe::ingest {

// What the pass over the counts yields, for this rank's kept cells.
struct Projected {
  std::map<std::string, Array> embeddings;
  std::map<std::string, Prediction> predictions;
  NewTypes new_types;
};

// Collective. Corrects the batches, labels and places the cells, and writes obs, obsm and uns.
void map_onto_reference(const Task& task, Projected projected, Analysis& analysis);

}  // namespace scpipe::ingest
