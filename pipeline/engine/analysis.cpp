#include "pipeline/engine/analysis.hpp"

#include "core/error.hpp"
#include "core/sparse_columns.hpp"

namespace scpipe {

View Analysis::view_of(const Reading& reading) const {
  View values = reading.before_scaling && unscaled ? view.with_values_of(*unscaled) : view;
  if (reading.source) values = view.of_source(*reading.source);
  if (reading.genes == Genes::present) return values;
  Mask genes = view.genes()->mask();
  const auto add = [&](const Mask& more) {
    for (size_t gene = 0; gene < more.size(); ++gene) genes[gene] |= more[gene];
  };
  if (reading.genes == Genes::all) add(set_aside);
  if (reading.has_raw_genes) add(only_in_raw);
  return count_kept(genes) == view.columns() ? values
                                             : values.with_genes(std::make_shared<GeneSet>(genes));
}

View Analysis::measured(const View& of) const {
  if (unmeasured.empty()) return of;
  Mask keep = unmeasured;
  for (uint8_t& gene : keep) gene ^= 1;
  View rest = of.where_gene(keep);
  if (rest.columns() == 0 && of.columns() > 0 && view.columns() == of.columns()) {
    throw UserError("no gene is left that every shard has measured; loosen the filters on genes");
  }
  return rest;
}

void Analysis::cut_obsm() {
  const std::shared_ptr<const Mask> before = std::exchange(obsm_cells, view.cells());
  if (before == obsm_cells || (obsm.entries.empty() && obsp.entries.empty())) return;
  Mask keep;
  for (size_t cell = 0; cell < before->size(); ++cell) {
    if ((*before)[cell] != 0) keep.push_back((*obsm_cells)[cell]);
  }
  for (Mapping::Entry& entry : obsm.entries) entry.element.keep_rows(keep);
  if (obsp.entries.empty()) return;

  std::vector<int32_t> position;
  int32_t kept = 0;
  for (const uint8_t stays : ranks.all_gather(keep)) position.push_back(stays != 0 ? kept++ : -1);
  for (Mapping::Entry& entry : obsp.entries) {
    entry.element.keep_rows(keep);
    SparseArray& graph = *entry.element.get<SparseArray>();
    renumber_columns(graph, [&](int64_t /*row*/, int32_t column) { return position[column]; });
    graph.columns = kept;
  }
}

std::shared_ptr<Column> Analysis::add_obs(const std::string& name, DType type) {
  return obs.set(name, Column::numeric(Array::zeros(type, {local_cells()})));
}

void Analysis::set_var(const std::string& name, const View& of, std::span<const double> by_column,
                       DType type) {
  Array values = Array::zeros(type, {all_genes()});
  with_type(type, [&](auto zero) {
    using T = decltype(zero);
    for (int32_t column = 0; column < of.columns(); ++column) {
      values.as<T>()[of.genes()->gene_of[column]] = static_cast<T>(by_column[column]);
    }
  });
  var.set(name, Column::numeric(std::move(values)));
}

std::vector<int64_t> kept_before_blocks(const std::vector<BlockInfo>& blocks, const Mask& cells) {
  std::vector<int64_t> before{0};
  for (const BlockInfo& block : blocks) {
    before.push_back(before.back() +
                     count_kept(std::span(cells).subspan(block.cells.begin, block.cells.size())));
  }
  return before;
}

}  // namespace scpipe
