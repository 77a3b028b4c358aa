#include "pipeline/output/provenance.hpp"

#include <set>

#include "core/element.hpp"

namespace scpipe {
namespace {

// Collective. Shards that agree on a result have it from one run, so the first speaks for all.
Mapping configs_of(const std::set<std::string>& runs, const Input& input) {
  if (runs.empty()) return {};
  const Mapping record = input.first_record({"run", "config", "earlier_runs"});
  Mapping configs;
  for (const std::string& run : runs) {
    const std::string config = run == text_at(record, {"run"})
                                   ? text_at(record, {"config"})
                                   : text_at(record, {"earlier_runs", run});
    if (!config.empty()) configs.set(run, Element::text(config));
  }
  return configs;
}

}  // namespace

Record lineage_of(const Plan& plan, const Analysis& analysis, const Input& input, Mapping& record) {
  Record lineage{.run = plan.fingerprint(),
                 .results = plan.forecast.results.all(),
                 .pca = fingerprint_of_pca(analysis.uns.find("pca"))};
  std::set<std::string> earlier;
  for (Result& result : lineage.results) {
    if (!result.run.empty() && result.fault.empty()) earlier.insert(result.run);
    if (!result.run.empty() || result.fingerprint.empty()) continue;
    result.run = lineage.run;
    const auto found = analysis.cluster_counts.find(result.name());
    if (result.key.starts_with("obs/") && found != analysis.cluster_counts.end())
      result.clusters = found->second;
  }
  Mapping configs = configs_of(earlier, input);
  if (!configs.entries.empty()) record.set("earlier_runs", {std::move(configs)});
  return lineage;
}

}  // namespace scpipe
