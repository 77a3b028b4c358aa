#pragma once

#include <functional>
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
  // Collective. `x` is the export of X, if this is a layer beside it.
  void lay_out(AnnDataWriter& writer, Analysis& analysis, const MatrixExport* x = nullptr);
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

// Whether X lacks a gene that results name.
bool lacks_named_genes(const Analysis& analysis);

// X's genes and those that results name, if X lacks any of these: scanpy's plots look for a gene
// in raw.
std::optional<View> raw_for_named_genes(const Analysis& analysis, const Reading& unscaled);

// What is left to do once a matrix is laid out. It is not collective, and any thread may run it.
using Writing = std::function<void()>;

// Collective. Takes one pass over the view, and the writing another.
Writing lay_out_raw(const View& view, Analysis& analysis, AnnDataWriter& writer, int threads);
Table var_of_raw(const View& view, const Analysis& analysis);

// Collective. These are in obsm or obsp, cut to the view's cells, and must stay until they are
// written. Where there are several files, each gets the edges among its own cells, and the graph
// loses the others.
Writing lay_out_embedding(const std::string& name, Analysis& analysis,
                          const std::vector<int64_t>& rows_per_file, AnnDataWriter& writer,
                          int threads);
Writing lay_out_graph(const std::string& name, Analysis& analysis,
                      const std::vector<int64_t>& rows_per_file, AnnDataWriter& writer,
                      int threads);

}  // namespace scpipe
