#pragma once

#include "io/anndata/writer/anndata_writer.hpp"
#include "pipeline/engine/analysis.hpp"

namespace scpipe {

// Collective. Moves everything but the matrix out of the analysis, cut to the view's cells and
// genes. As in anndata, cutting an axis drops the categories that no longer occur on it, and their
// colours.
AnnDataWriter::Annotations take_annotations(Analysis& analysis);

void cut_to_genes(Mapping& varm, Mapping& varp, const GeneSet& genes);

}  // namespace scpipe
