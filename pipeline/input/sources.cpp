#include "pipeline/input/sources.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "pipeline/input/raw_genes.hpp"

namespace scpipe {
namespace {

using Purpose = ShardMatrix ShardMatrices::*;

bool differ_in_kind(const Content& a, const Content& b) {
  return a.kind != b.kind ||
         (a.kind == ValueKind::logged && std::abs(a.log_of_base / b.log_of_base - 1) > 1e-6);
}

bool differ_in_level(const Content& a, const Content& b) {
  const bool is_rough = a.is_level_rough || b.is_level_rough;
  // A few genes' share of the total says little.
  if (a.level == 0 || b.level == 0 || (is_rough && (a.is_subset || b.is_subset))) return false;
  const double tolerance = a.is_scaled() ? 1e-6 : (is_rough ? 0.5 : 0.01);
  return std::max(a.level / b.level, b.level / a.level) - 1 > tolerance;
}

std::string described(const ShardSurvey& shard, const ShardMatrix& matrix) {
  return fmt::format("{} of {} holds {}", matrix.key, shard.path.string(), matrix.content.text());
}

struct Stacked {
  Source source;
  bool is_complete = true;  // every shard with cells has a matrix for it
  std::string disagreement;
  bool kinds_differ = false;
};

void note_disagreement(const ShardSurvey& first, const ShardSurvey& other, Purpose purpose,
                       Stacked& stacked) {
  const ShardMatrix& a = first.matrices.*purpose;
  const ShardMatrix& b = other.matrices.*purpose;
  if (differ_in_kind(a.content, b.content) && !stacked.kinds_differ) {
    stacked.kinds_differ = true;
    stacked.disagreement = fmt::format("{}, but {}", described(first, a), described(other, b));
  } else if (a.content.is_uneven != b.content.is_uneven &&
             (a.content.level != 0 || b.content.level != 0) && stacked.disagreement.empty()) {
    stacked.disagreement = fmt::format("{} was normalised before it was logged, and {} was not",
                                       (a.content.is_uneven ? other : first).path.string(),
                                       (a.content.is_uneven ? first : other).path.string());
  } else if (differ_in_level(a.content, b.content) && stacked.disagreement.empty()) {
    stacked.disagreement = fmt::format(
        "{} and {} were {}", first.path.string(), other.path.string(),
        a.content.is_scaled() ? "each scaled for itself"
                              : fmt::format("normalised to different totals, {:.6g} and {:.6g}",
                                            a.content.level, b.content.level));
  }
}

Stacked stack(const std::vector<ShardSurvey>& shards, Purpose purpose) {
  Stacked stacked;
  Source& source = stacked.source;
  const ShardSurvey* first = nullptr;
  std::set<std::string> keys;
  Content any{.is_whole = true};
  for (const ShardSurvey& shard : shards) {
    const ShardMatrix& matrix = shard.matrices.*purpose;
    source.keys.push_back(shard.cells > 0 ? matrix.key : "");
    if (shard.cells == 0) continue;
    stacked.is_complete = stacked.is_complete && !matrix.key.empty();
    keys.insert(matrix.key);
    any.is_subset |= matrix.content.is_subset;
    any.analysed.add(matrix.content.analysed);
    source.size = std::max(source.size, static_cast<double>(matrix.entries) /
                                            static_cast<double>(shard.matrices.chosen.entries + 1));
    if (source.example.empty() ||
        (!matrix.is_empty && (first == nullptr || matrix.content.kind > source.content.kind))) {
      source.content = matrix.content;
      source.example = described(shard, matrix);
    }
    if (matrix.is_empty) continue;
    any.is_whole &= matrix.content.is_whole;
    if (first != nullptr) note_disagreement(*first, shard, purpose, stacked);
    const auto tells_level = [](const Content& content) {
      return content.level != 0 || content.is_uneven;
    };
    if (first == nullptr || !tells_level((first->matrices.*purpose).content)) first = &shard;
  }
  source.place = fmt::format("{}", fmt::join(keys, " or "));
  source.content.is_whole = any.is_whole;
  source.content.is_subset = any.is_subset;
  source.content.analysed = any.analysed;
  if (!stacked.disagreement.empty()) source.content.kind = ValueKind::mixed;
  return stacked;
}

bool reads_raw_beside(const ShardSurvey& shard, const std::string& key) {
  return key == "raw" && shard.matrix_key != "raw";
}

std::string describe_lack_of_counts(const std::vector<ShardSurvey>& shards) {
  for (const ShardSurvey& shard : shards) {
    if (shard.cells == 0 || !shard.has_matrix || !shard.matrices.counts.key.empty()) continue;
    std::vector<std::string> others;
    std::ranges::copy_if(shard.other_keys, std::back_inserter(others), [](const std::string& key) {
      return key.starts_with("layers/") && key != "layers/counts";
    });
    return fmt::format(
        "{}, and no counts were found beside them. {}{}If input.matrix holds counts after all, set "
        "input.values: counts",
        described(shard, shard.matrices.chosen),
        shard.record.exists
            ? "Start from the first run's input, or repeat that run with output.keep_counts: true. "
            : "Give a file that has them. ",
        others.empty() ? ""
                       : fmt::format("If they are in {}, name that as input.matrix. ",
                                     fmt::join(others, " or ")));
  }
  return "the raw that has them lacks some of the genes; set input.matrix to [raw, X]";
}

}  // namespace

Sources Sources::of(const std::vector<ShardSurvey>& shards, JoinedGenes& genes) {
  Stacked chosen = stack(shards, &ShardMatrices::chosen);
  Sources sources{.all = {std::move(chosen.source)},
                  .disagreement = std::move(chosen.disagreement),
                  .differ_in_kind = chosen.kinds_differ,
                  .without_counts = describe_lack_of_counts(shards)};
  RawGenes raw_genes(shards, genes);
  // Genes that an earlier run's filters dropped are meant to stay out.
  const bool were_filtered =
      !sources.all[0].content.is_subset &&
      std::ranges::all_of(shards, [](const ShardSurvey& shard) { return shard.record.exists; });
  const auto add = [&](Purpose purpose) -> std::optional<int> {
    Stacked stacked = stack(shards, purpose);
    Source& source = stacked.source;
    const auto known = std::ranges::find(sources.all, source.keys, &Source::keys);
    if (!stacked.is_complete || !stacked.disagreement.empty()) return std::nullopt;
    if (known != sources.all.end()) return known - sources.all.begin();
    source.has_raw_genes =
        raw_genes.has_more() && !(purpose == &ShardMatrices::counts && were_filtered);
    for (size_t shard = 0; shard < shards.size(); ++shard) {
      const bool is_raw = reads_raw_beside(shards[shard], source.keys[shard]);
      if (is_raw && !raw_genes.covers(shard)) return std::nullopt;
      if (!is_raw && shards[shard].cells > 0) source.has_raw_genes = false;
    }
    // Without the genes that raw alone has, it is no more whole than the chosen matrix.
    source.content.is_subset |= !source.has_raw_genes && sources.all[0].content.is_subset;
    sources.all.push_back(std::move(source));
    return std::ssize(sources.all) - 1;
  };
  sources.counts = add(&ShardMatrices::counts);
  if (!sources.counts && sources.all[0].content.kind == ValueKind::counts) sources.counts = 0;
  sources.unscaled = add(&ShardMatrices::unscaled);
  if (!sources.unscaled && sources.all[0].content.kind <= ValueKind::logged) sources.unscaled = 0;
  const bool widens = std::ranges::any_of(sources.all, &Source::has_raw_genes);
  if (widens || !raw_genes.has_more()) sources.raw = add(&ShardMatrices::raw);
  const Stacked raw = stack(shards, &ShardMatrices::raw);
  sources.has_raw = raw.is_complete;
  sources.raw_is_subset = raw.source.content.is_subset;
  raw_genes.join(widens, genes);
  return sources;
}

}  // namespace scpipe
