#pragma once

#include <vector>

#include "pipeline/stages/ingest/nearby.hpp"

namespace scpipe::ingest {

// Collective. One cell's remoteness is mostly noise, but cells of a type that the reference lacks
// are remote together. So each becomes the mean of the query's cells around it, unless its own is
// far higher. Returns the remoteness beyond which a cell is unlike any of the reference's.
float smooth_remoteness(Analysis& analysis, const Query& query, std::vector<float>& remoteness);

}  // namespace scpipe::ingest
