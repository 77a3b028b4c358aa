#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/anndata/writer/anndata_writer.hpp"
#include "pipeline/engine/analysis.hpp"

namespace scpipe {

// A view on its way into the output: sparse if its zeros are zeros, else dense.
class MatrixExport {
 public:
  // `dense` writes it so even where its zeros are zeros.
  MatrixExport(std::string key, const View& view, Analysis& analysis, bool dense = false);

  const View& view() const { return view_.view(); }
  // A pass before the writing one: the file is laid out by each row's entries.
  void count(Visit& visit);
  // Collective.
  void lay_out(AnnDataWriter& writer, Analysis& analysis);
  // `first_row` is the block's, among those that this rank writes.
  void write(Visit& visit, int64_t first_row) const;

 private:
  std::string key_;
  BoundView view_;
  bool dense_;
  DType type_ = DType::f32;
  std::vector<uint32_t> entries_;  // of each of this rank's cells
  MatrixSink* sink_ = nullptr;
};

// `raw` has unscaled values of more genes than X, and is where scanpy's plots look for a gene.
// Whether X lacks a gene that results name.
bool lacks_named_genes(const Analysis& analysis);

// X's genes and those that results name, if X lacks any of these.
std::optional<View> raw_for_named_genes(const Analysis& analysis, const Reading& unscaled);

// Collective. Writes the view in two passes, and returns raw's var.
Table export_raw(const View& view, Analysis& analysis, AnnDataWriter& writer, int threads);

// Collective. Writes and empties analysis.obsp, which has been cut to the view's cells. Where
// there are several files, each gets the edges among its own cells.
void export_graphs(Analysis& analysis, const std::vector<int64_t>& rows_per_file,
                   AnnDataWriter& writer);

}  // namespace scpipe
