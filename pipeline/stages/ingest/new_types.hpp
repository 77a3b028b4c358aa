#pragma once

#include "pipeline/stages/ingest/cell_sample.hpp"

// A type that the reference lacks has no component there, so it may land amid another one. What
// gives it away is its markers: genes that the reference hardly has.
namespace scpipe::ingest {

struct NewTypes {
  Mask cells;                        // for each of this rank's kept cells; empty if there are none
  std::vector<std::string> markers;  // the plainest of each such cluster
};

// Those of the query's genes that the reference has a mean for.
View comparable_genes(const View& counts, const model::GeneMeans& reference,
                      const Analysis& analysis);

// Collective. `sample` is of comparable_genes(), and `scores` are what `projection` gave for this
// rank's kept cells. If it finds any, it takes a pass to tell which cells are of them.
NewTypes find_new_types(const CellSample& sample, const View& counts,
                        const model::GeneMeans& reference, const model::LinearMap& projection,
                        const Array& scores, Analysis& analysis);

}  // namespace scpipe::ingest
