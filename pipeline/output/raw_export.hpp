#pragma once

#include <optional>

#include "io/anndata/writer/anndata_writer.hpp"
#include "pipeline/engine/analysis.hpp"

// The output's `raw`: unscaled values of more genes than X has, which is where scanpy's plots look
// for a gene.
namespace scpipe {

// Whether X lacks a gene that results name.
bool lacks_named_genes(const Analysis& analysis);

// X's genes and those that results name, if X lacks any of these.
std::optional<View> raw_for_named_genes(const Analysis& analysis, const Reading& unscaled);

// Collective. Writes the view in two passes, and returns raw's var.
Table export_raw(const View& view, Analysis& analysis, AnnDataWriter& writer, int threads);

}  // namespace scpipe
