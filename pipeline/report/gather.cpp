#include "pipeline/report/gather.hpp"

#include <numeric>

#include "core/text.hpp"
#include "core/wire.hpp"
#include "pipeline/config/paths.hpp"
#include "pipeline/report/attention.hpp"
#include "pipeline/report/distribution.hpp"
#include "pipeline/report/expression.hpp"
#include "pipeline/report/lookup.hpp"
#include "pipeline/report/summary_json.hpp"

namespace scpipe::report {
namespace {

// How many bins to join in the histograms of single groups, so that all fit on the page.
size_t coarseness_for(const std::vector<CellGroups>& groupings, size_t metrics) {
  constexpr size_t kMostBins = 200'000;
  constexpr size_t kFewestBinsEach = 8;
  size_t histograms = 0;
  for (const CellGroups& groups : groupings) histograms += groups.labels.names.size() * metrics;
  size_t bins = kBins;
  while (bins > kFewestBinsEach && histograms * bins > kMostBins) bins /= 2;
  return kBins / bins;
}

Labels with_points(const CellGroups& groups, const Points& points) {
  Labels labels = groups.labels;
  labels.points = points.gather([&](int64_t cell) { return groups.of_cell[cell]; });
  return labels;
}

// The columns for whose groups a stage set limits.
std::vector<std::string> judged_by(const std::vector<MetricSource>& sources, Communicator& ranks) {
  std::vector<std::string> columns;
  for (const MetricSource& source : sources) {
    for (const GroupLimits& limits : source.limits) add_once(columns, limits.by);
  }
  broadcast_value(ranks, columns);
  return columns;
}

// Collective. Returns the points.
Points gather_cells(const Config& config, const ReportHints& hints, size_t genes,
                    const Analysis& analysis, Summary& summary) {
  const Input& input = analysis.input;
  const std::vector<MetricSource> sources = choose_metrics(hints, analysis.obs, analysis.uns);
  const std::vector<CellGroups> groupings =
      find_groupings(config.input, input, hints, judged_by(sources, analysis.ranks), analysis);
  const std::vector<std::string> clusterings = choose_clusterings(hints, analysis);
  const std::vector<std::string> embeddings = choose_embeddings(hints, analysis.obsm);
  std::vector<std::string> taken = clusterings, annotations;
  for (const CellGroups& groups : groupings) taken.push_back(groups.labels.column);
  if (!embeddings.empty()) annotations = choose_annotations(taken, hints, analysis);
  Points points(analysis, embeddings.size(), sources.size() + taken.size() + annotations.size(),
                genes);
  for (const std::string& column : annotations)
    summary.annotations.push_back(with_points(clusters_in(column, analysis), points));
  if (!groupings.empty()) summary.attention = attend_to_samples(groupings[0].labels);

  for (const std::string& key : embeddings) {
    const Array& array = *find_as<Array>(analysis.obsm, {key});
    summary.embeddings.push_back({key, contains(hints.embeddings, key),
                                  points.coordinates(array, 0), points.coordinates(array, 1)});
  }
  for (const CellGroups& groups : groupings)
    summary.groupings.push_back({with_points(groups, points)});
  for (const std::string& column : clusterings) {
    CellGroups clusters = clusters_in(column, analysis);
    if (clusters.labels.count == 0) continue;
    clusters.labels.made = contains(hints.clusterings, column);
    if (summary.clusterings.empty()) {
      std::ranges::copy(
          attend_to_clusters(clusters, groupings.empty() ? nullptr : groupings.data(), analysis),
          std::back_inserter(summary.attention));
    }
    Clustering& clustering = summary.clusterings.emplace_back();
    clustering.labels = with_points(clusters, points);
    if (!groupings.empty()) clustering.by_sample = cross_count(clusters, groupings[0], analysis);
  }
  const size_t coarseness = coarseness_for(groupings, sources.size());
  for (const MetricSource& source : sources) {
    Distribution distribution(source, analysis);
    std::optional<Metric> metric = distribution.overall(points);
    if (!metric) continue;
    summary.metrics.push_back(std::move(*metric));
    for (size_t i = 0; i < groupings.size(); ++i)
      summary.groupings[i].metrics.push_back(distribution.by(groupings[i], coarseness));
  }
  summary.flags = summary.history.flags(hints, analysis);
  return points;
}

std::string methods_of(const Summary& summary) {
  const auto shape = [&](int64_t cells, int64_t genes) {
    return plural(cells, "cell") + (summary.input_genes > 0 ? " and " + plural(genes, "gene") : "");
  };
  std::string text =
      fmt::format("Single-cell data of {} were analysed with scpipe {}.",
                  shape(summary.history.cells, summary.history.genes), SCPIPE_VERSION);
  for (const std::string& sentence : summary.history.methods) text += " " + sentence;
  return text + fmt::format(" The result has {}.", shape(summary.cells, summary.genes));
}

// The output's name; for a file for each shard, its folder's.
std::string title_of(const Config& config) {
  if (config.output.report_title) return *config.output.report_title;
  const std::filesystem::path path = config.output.path;
  if (path.empty())
    return config.output.report.empty() ? config.file.stem() : config.output.report.stem();
  return path.stem().string().find(kShardMark) == std::string::npos ? path.stem()
                                                                    : path.parent_path().filename();
}

// Collective. Returns the genes to colour the map by.
std::vector<std::string> gather_markers(const Config& config, const ReportHints& hints,
                                        const std::optional<View>& values, Analysis& analysis,
                                        Summary& summary) {
  constexpr size_t kMostGenes = 150;
  std::vector<std::string> genes;
  for (const std::string& name : config.output.report_genes) add_once(genes, name);
  if (analysis.ranks.is_root()) summary.markers = markers_of(hints, analysis.uns);
  auto are_of_clusters = mapped(
      summary.markers, [](const Markers& each) { return uint8_t{each.reference == "rest"}; });
  analysis.ranks.broadcast(are_of_clusters);
  summary.markers.resize(are_of_clusters.size());
  for (size_t ranking = 0; ranking < are_of_clusters.size(); ++ranking) {
    if (are_of_clusters[ranking] == 0) continue;
    Markers& markers = summary.markers[ranking];
    for (const std::string& name :
         values ? sharpen(markers, *values, analysis) : std::vector<std::string>()) {
      if (genes.size() < kMostGenes) add_once(genes, name);
    }
    for (Markers::Group& group : markers.groups) {
      std::vector<size_t> all(group.names.size());
      std::iota(all.begin(), all.end(), 0);
      keep_rows(group, all);
    }
  }
  return genes;
}

}  // namespace

Summary gather_summary(const Config& config, const ReportHints& hints, History history,
                       const std::optional<Reading>& values, Analysis& analysis) {
  const Input& input = analysis.input;
  analysis.cut_obsm();
  Summary summary{.title = title_of(config),
                  .output = config.output.path,
                  .input_cells = input.stored_cells(),
                  .input_genes = std::max<int64_t>(input.gene_count(), analysis.view.columns()),
                  .cells = analysis.count_cells(analysis.view),
                  .genes = analysis.view.columns(),
                  .history = std::move(history),
                  .backend = analysis.backend.name(),
                  .ranks = analysis.ranks.size(),
                  .threads = analysis.threads};
  const auto view = values ? std::optional(analysis.measured(*values)) : std::nullopt;
  const std::vector<std::string> genes = gather_markers(config, hints, view, analysis, summary);
  const Points points = gather_cells(config, hints, genes.size(), analysis, summary);
  if (view && !summary.embeddings.empty())
    summary.expression = expression_at(points, genes, *view, analysis);
  if (!analysis.ranks.is_root()) return summary;
  for (const ShardInfo& shard : input.shards()) summary.files.push_back(shard.path.string());
  for (const char* key : {"call_cells", "demultiplex", "assign_guides"}) {
    if (const Element* entry = analysis.uns.find(key)) summary.droplets.set(key, *entry);
  }
  summary.variable_genes = variable_genes_of(analysis);
  summary.components = components_of(hints, analysis.uns);
  for (const auto& [key, entry] : analysis.uns.entries) {
    if (is_of_a_study(entry)) summary.studies.set(key, entry);
  }
  std::ranges::copy(attend_to_mappings(summary.studies, summary.cells),
                    std::back_inserter(summary.attention));
  summary.methods = methods_of(summary);
  return summary;
}

}  // namespace scpipe::report
