#include "pipeline/stages/hvg/work.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

namespace scpipe::hvg {
namespace {

// By these, ingest knows a marker that the cells lack.
model::GeneMeans means_of(const View& rated, const Moments& all, const Settings& settings,
                          const model::Fits& fits) {
  const ValueKind kind = settings.reading.content.kind;
  const bool undoes_log = settings.flavor == "seurat";
  if (undoes_log ? kind != ValueKind::logged : kind > ValueKind::logged) return {};
  model::GeneMeans found{fits.genes_of(rated), {}, kind == ValueKind::logged && !undoes_log};
  for (size_t column = 0; column < found.genes.size(); ++column)
    found.means.push_back(all.mean(column));
  return found;
}

}  // namespace

void Work::start_wave(int64_t count) {
  if (!all_groups) return;
  const std::vector<std::string>& names = all_groups->names;
  wave = {wave.end, std::min(wave.end + count, std::ssize(names))};
  groups = {{names.begin() + wave.begin, names.begin() + wave.end}, all_groups->of_cell};
  const int64_t end = wave.end + (is_last_wave() ? 1 : 0);
  for (int32_t& group : groups->of_cell) {
    group = group >= wave.begin && group < end ? group - static_cast<int32_t>(wave.begin)
                                               : Groups::kLeftOut;
  }
}

void record(Analysis& analysis, Work& work, const Settings& settings) {
  if (!work.has_batches) {
    throw UserError("highly_variable_genes: no cell has a batch; choose another batch_key");
  }
  const View rated = analysis.measured(analysis.view);
  const auto names =
      mapped(rated.genes()->gene_of, [&](int32_t gene) { return analysis.var.index[gene]; });
  const Results results = settings.on_counts() ? work.variances.results(work.all_cells, settings)
                                               : work.dispersions.results(names, settings);
  for (const Result& result : results) {
    analysis.set_var(result.name, rated, result.values, result.type);
  }
  analysis.fits.gene_means = means_of(rated, work.all_cells, settings, analysis.fits);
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
