#include "pipeline/output/annotations.hpp"

#include "core/parallel.hpp"
#include "core/sparse_columns.hpp"
#include "pipeline/methods/groups.hpp"

namespace scpipe {
namespace {

void cut_categories(Table& table, Mapping& uns, Communicator& ranks) {
  for (const Table::Entry& entry : table.columns) {
    Column& column = *entry.column;
    if (column.kind != Column::Kind::categorical) continue;
    const Mask used = drop_unused_categories(column, ranks);
    Element* colours = uns.find(entry.name + "_colors");
    const TextArray* listed = colours == nullptr ? nullptr : colours->get<TextArray>();
    if (listed != nullptr && listed->shape == std::vector{std::ssize(used)})
      colours->keep_rows(used);
  }
}

// Cuts the second axis of a dense or sparse matrix.
void keep_columns(Element& element, const GeneSet& genes) {
  const auto columns = static_cast<int64_t>(genes.gene_of.size());
  if (auto* dense = element.get<Array>(); dense != nullptr && dense->shape.size() >= 2) {
    std::vector<int64_t> shape = dense->shape;
    const Mask keep = genes.mask();
    Mask each;
    for (int64_t row = 0; row < shape[0]; ++row) each.insert(each.end(), keep.begin(), keep.end());
    dense->shape.erase(dense->shape.begin());
    dense->keep_rows(each);
    shape[1] = columns;
    dense->shape = std::move(shape);
  } else if (auto* sparse = element.get<SparseArray>()) {
    renumber_columns(*sparse, [&](int64_t /*row*/, int32_t gene) { return genes.column_of[gene]; });
    sparse->columns = columns;
  }
}

}  // namespace

void cut_to_genes(Mapping& varm, Mapping& varp, const GeneSet& genes) {
  if (genes.gene_of.size() == genes.column_of.size()) return;
  const Mask keep = genes.mask();
  for (Mapping::Entry& entry : varm.entries) entry.element.keep_rows(keep);
  for (Mapping::Entry& entry : varp.entries) {
    entry.element.keep_rows(keep);
    keep_columns(entry.element, genes);
  }
}

AnnDataWriter::Annotations take_annotations(Analysis& analysis) {
  analysis.cut_obsm();
  AnnDataWriter::Annotations out{std::move(analysis.obs),  std::move(analysis.obsm),
                                 std::move(analysis.var),  std::move(analysis.varm),
                                 std::move(analysis.varp), std::move(analysis.uns)};
  const Mask& cells = *analysis.view.cells();
  if (analysis.count_cells(analysis.view) < analysis.ranks.sum(std::ssize(cells))) {
    parallel_for(out.obs.columns.size(), analysis.threads, [&](size_t index, int) {
      std::shared_ptr<Column>& column = out.obs.columns[index].column;
      if (column.use_count() > 1) column = std::make_shared<Column>(*column);
      column->keep_rows(cells);
    });
    cut_categories(out.obs, out.uns, analysis.ranks);
  }

  const GeneSet& genes = *analysis.view.genes();
  if (genes.gene_of.size() < genes.column_of.size()) {
    const Mask keep = genes.mask();
    out.var.keep_rows(keep);
    Communicator alone;  // every rank has all of var
    cut_categories(out.var, out.uns, alone);
    cut_to_genes(out.varm, out.varp, genes);
  }
  return out;
}

}  // namespace scpipe
