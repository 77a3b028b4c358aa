#include "pipeline/methods/cluster_labels.hpp"

#include <algorithm>

#include "core/element.hpp"
#include "core/log.hpp"

namespace scpipe {
namespace {

// Plots would show them under the new clusters of the same names.
void drop_results_for(const std::string& column, Mapping& uns) {
  for (const std::string& key : uns.names()) {
    if (text_at(uns, {key, "params", "groupby"}) != column) continue;
    log::info("uns's '{}' is dropped, since it describes the earlier '{}'", key, column);
    uns.erase(key);
  }
  uns.erase(column + "_colors");
  uns.erase("dendrogram_" + column);
}

}  // namespace

std::shared_ptr<const Column> need_labels(Plan& plan, std::string_view option,
                                          const std::string& name) {
  auto column = plan.need_obs(option, name);
  if (column && column->kind == Column::Kind::numeric && is_float(column->values.type)) {
    plan.mistake(option, fmt::format("obs's column '{}' holds measurements, not labels; choose a "
                                     "column of categories, text or integers",
                                     name));
  }
  return column;
}

Strings cluster_names(int64_t clusters) {
  Strings names;
  for (int64_t cluster = 0; cluster < clusters; ++cluster) names.push_back(std::to_string(cluster));
  return names;
}

void set_clusters(Analysis& analysis, const std::string& key, std::span<const int32_t> labels,
                  Strings names) {
  const Mask& kept = *analysis.view.cells();
  Array codes = Array::zeros(DType::i32, {analysis.local_cells()});
  auto label = labels.begin();
  std::transform(kept.begin(), kept.end(), codes.as<int32_t>().begin(),
                 [&](uint8_t is_kept) { return is_kept != 0 ? *label++ : -1; });
  analysis.cluster_counts[key] = std::ssize(names);
  analysis.obs.set(key, Column::categorical(std::move(codes), Column::of_text(std::move(names))));
  drop_results_for(key, analysis.uns);
}

void replace_labels(Analysis& analysis, const std::string& stage, const std::string& key,
                    Column column) {
  if (analysis.obs.find(key)) {
    log::warn("{}: its '{}' replaces that of obs", stage, key);
    drop_results_for(key, analysis.uns);
  }
  analysis.obs.set(key, std::move(column));
}

}  // namespace scpipe
