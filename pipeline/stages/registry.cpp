#include "pipeline/stages/registry.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/nearest_word.hpp"
#include "pipeline/stages/lookup.hpp"

namespace scpipe {

// Each is defined in the stage's own file.
std::unique_ptr<Stage> make_qc_metrics();
std::unique_ptr<Stage> make_filter_cells();
std::unique_ptr<Stage> make_filter_genes();
std::unique_ptr<Stage> make_flag_outliers();
std::unique_ptr<Stage> make_annotate_obs();
std::unique_ptr<Stage> make_scrublet();
std::unique_ptr<Stage> make_normalize_total();
std::unique_ptr<Stage> make_log1p();
std::unique_ptr<Stage> make_highly_variable_genes();
std::unique_ptr<Stage> make_regress_out();
std::unique_ptr<Stage> make_scale();
std::unique_ptr<Stage> make_pca();
std::unique_ptr<Stage> make_harmony();
std::unique_ptr<Stage> make_kmeans();
std::unique_ptr<Stage> make_neighbors();
std::unique_ptr<Stage> make_leiden();
std::unique_ptr<Stage> make_umap();
std::unique_ptr<Stage> make_score_genes();
std::unique_ptr<Stage> make_score_genes_cell_cycle();
std::unique_ptr<Stage> make_rank_genes_groups();
std::unique_ptr<Stage> make_aggregate();

const std::vector<StageKind>& stage_kinds() {
  static const std::vector<StageKind> kinds{
      {{"qc_metrics", "calculate_qc_metrics"},
       "Quality metrics for cells and genes",
       make_qc_metrics},
      {{"filter_cells", ""}, "Keep the cells within bounds and conditions", make_filter_cells},
      {{"filter_genes", ""}, "Keep the genes within bounds and conditions", make_filter_genes},
      {{"flag_outliers", ""},
       "Mark the cells that lie far from their group's median",
       make_flag_outliers},
      {{"annotate_obs", ""}, "Join a table to obs", make_annotate_obs},
      {{"scrublet", ""}, "Score each cell as a doublet", make_scrublet},
      {{"normalize_total", ""}, "Give every cell the same total", make_normalize_total},
      {{"log1p", ""}, "Take log(1 + x)", make_log1p},
      {{"highly_variable_genes", "hvg"}, "Find the variable genes", make_highly_variable_genes},
      {{"regress_out", ""}, "Take the effect of obs columns out of every gene", make_regress_out},
      {{"scale", ""}, "Give every gene zero mean and unit variance", make_scale},
      {{"pca", ""}, "Exact principal components", make_pca},
      {{"harmony", ""}, "Correct the components for batches", make_harmony},
      {{"kmeans", ""}, "Cluster the cells with k-means", make_kmeans},
      {{"neighbors", ""}, "Build the graph of nearest neighbours", make_neighbors},
      {{"leiden", ""}, "Cluster the graph with the Leiden algorithm", make_leiden},
      {{"umap", ""}, "Lay the graph out as a map", make_umap},
      {{"score_genes", ""}, "Score each cell for a list of genes", make_score_genes},
      {{"score_genes_cell_cycle", ""},
       "Score each cell for S and G2M, and call its phase",
       make_score_genes_cell_cycle},
      {{"rank_genes_groups", ""}, "Find the marker genes of each group", make_rank_genes_groups},
      {{"aggregate", ""}, "Write each group's sums or means, as for pseudobulk", make_aggregate},
  };
  return kinds;
}

const StageName* find_stage_name(const std::string& name) {
  return find_stage_kind(name);
}

std::vector<ConfiguredStage> configure_stages(const std::vector<StageConfig>& configs,
                                              Mistakes& mistakes) {
  const std::vector<StageKind>& kinds = stage_kinds();
  std::vector<ConfiguredStage> stages;
  std::map<std::string, int> uses;
  for (const StageConfig& config : configs) {
    const StageKind* kind = find_stage_kind(config.name);
    if (kind == nullptr) {
      std::vector<std::string> names;
      names.reserve(kinds.size());
      for (const StageKind& known : kinds) names.push_back(known.name);
      mistakes.add(config.options.place,
                   fmt::format("unknown stage '{}'; {}", config.name, suggest(config.name, names)));
      // Going on with the likely stage finds its own mistakes, and spares those that would follow.
      const std::string* meant = nearest_word(config.name, names);
      if (meant == nullptr) continue;
      kind = find_stage_kind(*meant);
    }
    std::string label = config.id.empty() ? kind->name : config.id;
    if (const int use = ++uses[label]; use > 1) label += fmt::format("_{}", use);

    std::unique_ptr<Stage> stage = kind->make();
    Options options(config.folder);
    stage->declare(options);
    options.parse(config.options, kind->name, mistakes);
    stage->check(config.options, mistakes);
    const bool is_complete =
        std::none_of(options.all().begin(), options.all().end(), [&](const Option& option) {
          const ConfigNode* given = config.options.find(option.name);
          return option.is_required && (given == nullptr || given->kind == ConfigNode::Kind::null);
        });
    stages.push_back(
        {std::move(stage), kind->name, label, config.options, std::move(options), is_complete});
  }
  return stages;
}

}  // namespace scpipe
