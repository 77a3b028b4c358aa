#include "pipeline/output/annotations.hpp"

#include "core/parallel.hpp"
#include "core/sparse_columns.hpp"

namespace scpipe {
namespace {

void drop_unused_categories(Table& table, Mapping& uns, Communicator& ranks) {
  for (const Table::Entry& entry : table.columns) {
    Column& column = *entry.column;
    if (column.kind != Column::Kind::categorical) continue;
    const auto codes = column.values.as<int32_t>();
    std::vector<int64_t> occurs(column.categories->size());
    for (const int32_t code : codes) {
      if (code >= 0) occurs[code] = 1;
    }
    ranks.all_reduce(occurs, Communicator::Reduction::max);
    const Mask used(occurs.begin(), occurs.end());
    if (count_kept(used) == std::ssize(used)) continue;

    std::vector<int32_t> renumbered(used.size());
    for (size_t code = 1; code < used.size(); ++code)
      renumbered[code] = renumbered[code - 1] + used[code - 1];
    for (int32_t& code : codes) code = code < 0 ? code : renumbered[code];
    auto categories = std::make_shared<Column>(*column.categories);
    categories->keep_rows(used);
    column.categories = std::move(categories);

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
    drop_unused_categories(out.obs, out.uns, analysis.ranks);
  }

  const GeneSet& genes = *analysis.view.genes();
  if (genes.gene_of.size() < genes.column_of.size()) {
    const Mask keep = genes.mask();
    out.var.keep_rows(keep);
    Communicator alone;  // every rank has all of var
    drop_unused_categories(out.var, out.uns, alone);
    cut_to_genes(out.varm, out.varp, genes);
  }
  return out;
}

}  // namespace scpipe
