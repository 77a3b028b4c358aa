#include "pipeline/output/raw_export.hpp"

#include "pipeline/output/matrix_export.hpp"

namespace scpipe {

bool lacks_named_genes(const Analysis& analysis) {
  for (size_t gene = 0; gene < analysis.named_genes.size(); ++gene) {
    if (analysis.named_genes[gene] != 0 && analysis.view.genes()->column_of[gene] < 0) return true;
  }
  return false;
}

std::optional<View> raw_for_named_genes(const Analysis& analysis, const Reading& unscaled) {
  if (analysis.named_genes.empty()) return std::nullopt;
  Mask wanted = analysis.named_genes;
  for (const int32_t gene : analysis.view.genes()->gene_of) wanted[gene] = 1;
  const View view = analysis.view_of(unscaled).where_gene(wanted);
  return view.columns() > analysis.view.columns() ? std::optional(view) : std::nullopt;
}

Table export_raw(const View& view, Analysis& analysis, AnnDataWriter& writer, int threads) {
  BlockStore& store = analysis.store;
  MatrixExport matrix("raw/X", view, analysis);
  Pass pass = Pass::of(view);
  store.for_each_block(pass, [&](Visit& visit) { matrix.count(visit); });
  matrix.lay_out(writer, analysis);
  pass.keep_blocks = false;
  pass.most_threads = threads;
  const std::vector<int64_t> before = kept_before_blocks(store.blocks(), *view.cells());
  store.for_each_block(pass, [&](Visit& visit) { matrix.write(visit, before[visit.index()]); });

  Table var = analysis.var;
  // These describe the scaling of X, and say nothing of the other genes.
  for (const char* name : {"mean", "std"}) {
    if (analysis.unscaled || view.source() != analysis.view.source()) var.erase(name);
  }
  var.keep_rows(view.genes()->mask());
  return var;
}

}  // namespace scpipe
