#pragma once

#include <vector>

#include "io/anndata/writer/anndata_writer.hpp"
#include "pipeline/engine/analysis.hpp"

namespace scpipe {

// Collective. Writes and empties analysis.obsp, which has been cut to the view's cells. Where
// there are several files, each gets the edges among its own cells.
void export_graphs(Analysis& analysis, const std::vector<int64_t>& rows_per_file,
                   AnnDataWriter& writer);

}  // namespace scpipe
