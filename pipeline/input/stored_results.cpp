#include "pipeline/input/stored_results.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/element.hpp"

namespace scpipe {
namespace {

constexpr const char* kPca = "obsm/X_pca";
constexpr const char* kHarmony = "obsm/X_pca_harmony";
constexpr const char* kGraph = "obsp/connectivities";

// What scanpy's key says of a result, if it is one.
std::optional<Result> implied_by(const std::string& key, const Mapping& uns, bool has_harmony) {
  Result result{.key = key};
  const std::string name = result.name();
  const auto made_by = [&](const char* stage, std::string source) {
    result.stage = stage;
    result.sources = {std::move(source)};
    return result;
  };
  if (key == kPca)
    return made_by("pca", text_at(uns, {"pca", "params", "mask_var"}) == "highly_variable"
                              ? "var/highly_variable"
                              : "X");
  if (key.starts_with("obsm/") && name.ends_with("_harmony")) {
    result.corrects = key == "obsm/X_harmony" ? kPca : key.substr(0, key.rfind('_'));
    return made_by("harmony", result.corrects);
  }
  if (key == "obsm/X_umap") return made_by("umap", kGraph);
  if (key.starts_with("obsp/") &&
      (name.ends_with("connectivities") || name.ends_with("distances"))) {
    const size_t bar = name.rfind('_');
    const std::string record = bar == name.npos ? "neighbors" : name.substr(0, bar);
    const std::string named = text_at(uns, {record, "params", "use_rep"});
    const bool is_of_pca = named.empty() && text_at(uns, {record, "params", "method"}) == "umap" &&
                           element_at(uns, {record, "params", "bbknn"}) == nullptr;
    if (is_of_pca && has_harmony) result.outdated = "harmony has corrected obsm/X_pca";
    return made_by("neighbors", named.empty() ? kPca : "obsm/" + named);
  }
  if (!key.starts_with("obs/")) return std::nullopt;
  if (name.starts_with("kmeans")) return made_by("kmeans", kPca);
  if (name.starts_with("leiden") || name.starts_with("louvain") || name == "seurat_clusters" ||
      name.find("_snn_res.") != name.npos) {
    return made_by("leiden", kGraph);
  }
  return std::nullopt;
}

const Result* recorded(const ShardInfo& shard, const std::string& key) {
  const auto found = std::ranges::find(shard.record.results, key, &Result::key);
  return found == shard.record.results.end() ? nullptr : &*found;
}

// A shard that has this result from another fit than the first shard, or null.
const ShardInfo* of_another_fit(const std::vector<const ShardInfo*>& shards,
                                const std::string& key) {
  const auto fit = [&](const ShardInfo* shard) {
    const Result* result = recorded(*shard, key);
    const bool has_pca = key == kPca || key == kGraph;
    return std::pair(result != nullptr ? result->fingerprint : "",
                     has_pca && result == nullptr ? shard->record.pca : "");
  };
  const auto other = std::ranges::find_if(
      shards, [&](const ShardInfo* shard) { return fit(shard) != fit(shards[0]); });
  return other == shards.end() ? nullptr : *other;
}

void mark_separate_fits(const std::vector<const ShardInfo*>& shards, Results& results) {
  const auto mark = [&](Result& result, const ShardInfo& other) {
    if (!result.fault.empty()) return;
    result.fault = fmt::format(
        "comes from separate runs of {} in {} and {}, so it means something else in each; run {} "
        "again, on all the cells",
        result.stage, shards[0]->path.string(), other.path.string(), result.stage);
  };
  std::set<std::string> keys{kPca, kGraph};  // what came from these may be there without them
  for (const Result& result : results.all()) keys.insert(result.key);
  for (const std::string& key : keys) {
    const ShardInfo* other = of_another_fit(shards, key);
    if (other == nullptr) continue;
    if (Result* result = results.find(key)) mark(*result, *other);
    for (Result* derived : results.derived_from(key)) {
      if (derived->fingerprint.empty()) mark(*derived, *other);
    }
  }
  for (const Result& result : results.all()) {
    if (!result.key.starts_with("obsp/") || !result.fault.empty()) continue;
    results.find(result.key)->fault =
        "has no edge between the input's shards; run neighbors again, on all the cells";
  }
}

}  // namespace

Results stored_results(const Input& input, const Table& obs, const Table& var, const Mapping& uns) {
  std::vector<const ShardInfo*> shards;
  std::set<std::string> keys;
  for (const ShardInfo& shard : input.shards()) {
    if (shard.cells.empty()) continue;
    shards.push_back(&shard);
    keys.insert(shard.other_keys.begin(), shard.other_keys.end());
  }
  for (const std::string& name : obs.names()) keys.insert("obs/" + name);
  for (const std::string& name : var.names()) keys.insert("var/" + name);

  Results results;
  for (const std::string& key : keys) {
    std::optional<Result> result;
    for (const ShardInfo* shard : shards) {
      const Result* own = recorded(*shard, key);
      if (own != nullptr && (!result || !own->fault.empty())) result = *own;
    }
    const std::optional<Result> implied = implied_by(key, uns, keys.contains(kHarmony));
    // Another tool may have corrected the components since, and perhaps made the graph anew.
    const bool is_overtaken = result && implied && key.starts_with("obsp/") &&
                              keys.contains(kHarmony) && result->fault.empty() &&
                              recorded(*shards[0], kHarmony) == nullptr &&
                              result->sources == std::vector<std::string>{kPca};
    if (!result || is_overtaken) result = implied;
    if (!result && key.starts_with("obsp/")) result = Result{.key = key, .stage = "neighbors"};
    if (result) results.adopt(std::move(*result));
  }
  if (shards.size() > 1) mark_separate_fits(shards, results);
  return results;
}

std::string fingerprint_of_axes(Shard& shard) {
  if (!contains(shard.other_keys(), kPca)) return {};
  // In a fit's own cells every component has a mean of 0, and in a part of them it hasn't.
  constexpr int64_t kRowsAtOnce = 1 << 16;
  constexpr double kRounding = 1e-4;
  std::vector<double> sums, squares;
  try {
    for (int64_t first = 0; first < shard.cells(); first += kRowsAtOnce) {
      const Element rows =
          shard.other_rows(kPca, {first, std::min(shard.cells(), first + kRowsAtOnce)});
      const auto* scores = rows.get<Array>();
      if (scores == nullptr || scores->shape.size() != 2) return {};
      sums.resize(scores->row_size());
      squares.resize(sums.size());
      for (size_t i = 0; i < scores->size(); ++i) {
        const double score = scores->number(i);
        sums[i % sums.size()] += score;
        squares[i % sums.size()] += score * score;
      }
    }
  } catch (const UnsupportedElement&) {
    return {};
  }
  for (size_t i = 0; i < sums.size(); ++i) {
    if (std::abs(sums[i]) > kRounding * std::sqrt(squares[i] * static_cast<double>(shard.cells())))
      return {};
  }
  return fingerprint_of(fmt::format("{:.5g}", fmt::join(squares, " ")));
}

}  // namespace scpipe
