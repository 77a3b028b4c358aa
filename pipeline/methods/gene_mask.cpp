#include "pipeline/methods/gene_mask.hpp"

#include <fmt/format.h>

namespace scpipe {

void need_gene_mask(Plan& plan, const std::optional<std::string>& mask_var) {
  if (!mask_var) return;
  const auto column = plan.need_var("mask_var", *mask_var);
  plan.depends_on("var/" + *mask_var);
  if (column && (column->kind != Column::Kind::numeric || is_float(column->values.type))) {
    plan.mistake("mask_var", fmt::format("var's column '{}' is not boolean", *mask_var));
  }
}

View masked(const View& view, const Table& var, const std::optional<std::string>& mask_var) {
  if (!mask_var) return view;
  const Column& column = *var.find(*mask_var);
  Mask marked(column.size());
  for (size_t gene = 0; gene < marked.size(); ++gene) {
    marked[gene] = !column.is_missing(gene) && column.values.number(gene) != 0 ? 1 : 0;
  }
  return view.where_gene(marked);
}

}  // namespace scpipe
