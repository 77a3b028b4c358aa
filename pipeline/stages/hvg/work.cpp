#include "pipeline/stages/hvg/work.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

namespace scpipe::hvg {

void record(Analysis& analysis, const Results& results, const Settings& settings) {
  const View rated = analysis.measured(analysis.view);
  for (const Result& result : results) {
    analysis.set_var(result.name, rated, result.values, result.type);
  }
  if (settings.on_residuals()) {
    const bool x_is_counts =
        analysis.view.ops().empty() && settings.reading.source == analysis.view.source();
    analysis.entry("hvg").set("computed_on", Element::text(x_is_counts ? "adata.X" : "counts"));
  }
  const View chosen =
      analysis.view.where_gene(analysis.var.find("highly_variable")->values.as<uint8_t>());
  if (!settings.subset) {
    log::info("highly_variable_genes: {} genes are marked", with_commas(chosen.columns()));
    return;
  }
  analysis.set_aside.resize(analysis.all_genes());
  for (const int32_t gene : analysis.view.genes()->gene_of) {
    if (chosen.genes()->column_of[gene] < 0) analysis.set_aside[gene] = 1;
  }
  if (chosen.columns() == 0) {
    throw UserError(
        "highly_variable_genes: 0 of {} genes pass; loosen the cut-offs, or give n_top_genes",
        with_commas(analysis.view.columns()));
  }
  analysis.view = chosen;
}

}  // namespace scpipe::hvg
