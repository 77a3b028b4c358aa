#include "pipeline/input/shard_matrices.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/element.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "io/matrix_sample.hpp"
#include "io/value_sample.hpp"
#include "pipeline/input/gene_matching.hpp"
#include "pipeline/input/unique_names.hpp"

namespace scpipe {
namespace {

// In lower case. Names such as spliced_counts or ambient_counts are of parts of the counts.
constexpr std::array kCountLayers{"counts",     "raw_counts", "counts_raw", "rawcounts", "count",
                                  "umi_counts", "umis",       "umi",        "raw"};

const Column* numbers_in(const Table& var, const char* name) {
  const Column* column = var.find(name).get();
  return column != nullptr && column->kind == Column::Kind::numeric ? column : nullptr;
}

bool are_all_variable(const Table& var) {
  const Column* marks = numbers_in(var, "highly_variable");
  for (size_t gene = 0; marks != nullptr && gene < marks->size(); ++gene) {
    if (marks->values.number(gene) == 0) return false;
  }
  return marks != nullptr;
}

double digest_of_scaling(const Table& var) {
  const Column* deviations = numbers_in(var, "std");
  double sum = 0;
  for (size_t gene = 0; deviations != nullptr && gene < deviations->size(); ++gene)
    sum += deviations->values.number(gene);
  return std::isfinite(sum) ? sum : 0;
}

// Files from Seurat number raw's genes, and have their names in a column.
Table named_like(const Table& var, Table raw) {
  const auto has_all_genes = [&](const Strings& names) {
    const NameIndex index = NameIndex::of(names);
    for (size_t gene = 0; gene < var.index.size(); ++gene) {
      if (index.find(var.index[gene]) < 0) return false;
    }
    return true;
  };
  if (raw.index.empty() || raw.index[0] != "0" || has_all_genes(raw.index)) return raw;
  for (const Table::Entry& entry : raw.columns) {
    Strings names = texts_of(entry.column.get(), raw.index);
    if (!has_all_genes(names)) continue;
    raw.index = std::move(names);
    break;
  }
  return raw;
}

void declare(const std::string& values, Content& content) {
  const bool is_centred = content.kind == ValueKind::centred;
  for (const ValueKind kind :
       {ValueKind::counts, ValueKind::normalised, ValueKind::logged, ValueKind::scaled}) {
    if (values == name_of(kind) && !is_centred) content.kind = kind;
  }
  content = {.kind = content.kind,
             .log_of_base = content.log_of_base,
             .is_whole = content.is_whole,
             .is_declared = true,
             .is_subset = content.is_subset};
}

}  // namespace

MatrixJudge::MatrixJudge(Shard& shard, const Table& var, const Record& record, int threads)
    : shard_(shard), var_(var), record_(record), threads_(threads), keys_(shard.other_keys()) {
  const Element entry = optional_element(shard, "uns/log1p");
  if (const auto* fields = entry.get<Mapping>()) {
    has_log_entry_ = true;
    const std::vector<double> base = numbers_at(*fields, {"base"});
    if (base.size() == 1 && base[0] > 1) log_of_base_ = std::log(base[0]);
  } else if (record.matrices.log_of_base != 0) {
    log_of_base_ = record.matrices.log_of_base;
  }
  try {
    if (contains(keys_, "raw"))
      raw_var_ = named_like(var, *shard.other_element("raw/var").get<Table>());
  } catch (const UnsupportedElement&) {
    std::erase(keys_, "raw");
  }
}

Judgement MatrixJudge::look_at(const std::string& key, ShardMatrix& matrix) const {
  constexpr int64_t kValues = 40'000, kValuesInDoubt = 2'000'000;
  try {
    const auto source = key == shard_.matrix_key() ? shard_.matrix() : shard_.other_matrix(key);
    matrix.entries = stored_values(*source, shard_.cells());
    matrix.is_empty = matrix.entries == 0;
    if (!is_float(source->stored_type())) return {.is_whole = true};
    CellValues cells = sample_values(*source, shard_.cells(), kValues, threads_);
    matrix.is_empty = cells.empty();
    const Judgement found = judge_values(std::move(cells), log_of_base_);
    const bool may_reach_higher =
        found.is_guess && found.kind == ValueKind::logged && matrix.entries > kValues;
    if (!may_reach_higher) return found;
    return judge_values(sample_values(*source, shard_.cells(), kValuesInDoubt, threads_),
                        log_of_base_);
  } catch (const UnsupportedElement&) {
    matrix.key.clear();
  } catch (const BadRow&) {
    matrix.is_empty = true;
  } catch (const UserError&) {
    matrix.is_empty = true;
  }
  return {.is_whole = true};
}

void MatrixJudge::resolve_guess(const std::string& key, Content& content) const {
  const MatrixRecord& recorded = record_.matrices;
  const bool was_logged_since = recorded.x_kind < ValueKind::logged &&
                                content.kind == ValueKind::logged && has_log_entry_ &&
                                !recorded.analysed.has(Transform::log1p);
  if (key == "X" && recorded.knows_x && !was_logged_since) {
    content.kind = recorded.x_kind;
  } else if (key == "X" && digest_of_scaling(var_) != 0) {
    content.kind = ValueKind::scaled;
  } else if (key == "layers/counts" && record_.exists) {
    content.kind = ValueKind::counts;
  } else {
    return;
  }
  content.is_guess = false;
}

bool MatrixJudge::is_subset(const std::string& key) const {
  constexpr size_t kMostChosen = 5000;
  const MatrixRecord& recorded = record_.matrices;
  if (key == "raw") {
    const Table& var = raw_var_ ? *raw_var_ : var_;
    // Version 0.1.0 didn't say whether it made the raw; one of its own has the variable genes'
    // marks.
    return recorded.raw_is_subset ? *recorded.raw_is_subset && var.find("highly_variable")
                                  : are_all_variable(var);
  }
  if (shard_.matrix_key() == "raw") return false;  // only one with raw's genes is asked about
  const size_t genes = var_.index.size();
  const bool is_as_written =
      record_.exists && (recorded.genes < 0 || recorded.genes == std::ssize(var_.index));
  // As after raw.to_adata().
  if (recorded.genes >= 0 && std::cmp_greater(genes, recorded.genes) && recorded.raw_is_subset)
    return *recorded.raw_is_subset;
  if (recorded.is_subset || is_as_written) return recorded.is_subset;
  return are_all_variable(var_) ||
         (raw_var_ && genes <= kMostChosen && 2 * genes <= raw_var_->index.size());
}

ShardMatrix MatrixJudge::judge(const std::string& key) const {
  ShardMatrix matrix{key};
  const Judgement found = look_at(key, matrix);
  Content& content = matrix.content;
  content = {.kind = found.kind,
             .log_of_base = found.log_of_base != 0 ? found.log_of_base : log_of_base_,
             .is_whole = found.is_whole,
             .is_guess = found.is_guess,
             .is_subset = is_subset(key),
             .level = found.total,
             .is_level_rough = found.is_total_rough,
             .is_uneven = found.is_uneven,
             .analysed = record_.matrices.analysed};
  const bool was_mixed =
      key == "X" && record_.matrices.x_kind == ValueKind::mixed && !found.is_whole;
  if (found.is_guess || matrix.is_empty || was_mixed) resolve_guess(key, content);
  if (content.is_scaled()) content.level = digest_of_scaling(var_);
  return matrix;
}

// The keys where counts are kept, of matrices that have the chosen one's genes or, as raw may,
// more.
std::vector<std::string> MatrixJudge::likely_counts() const {
  std::vector<std::string> likely;
  for (const char* name : kCountLayers) {
    std::ranges::copy_if(keys_, std::back_inserter(likely), [&](const std::string& key) {
      return lower_case(key) == std::string("layers/") + name;
    });
  }
  if (contains(keys_, "X")) likely.emplace_back("X");
  if (shard_.matrix_key() == "raw" && !likely.empty() &&
      shard_.other_element("var").get<Table>()->index != var_.index)
    return {};
  return likely;
}

ShardMatrices MatrixJudge::choose(const InputConfig& config) const {
  ShardMatrices found;
  if (!shard_.matrix()) return found;
  found.chosen = judge(shard_.matrix_key());
  if (raw_var_) found.raw = judge("raw");
  Content& own = found.chosen.content;
  if (config.values != "auto") declare(config.values, own);
  if (config.subset) own.is_subset = *config.subset;
  if (config.subset == false) found.raw.content.is_subset = false;

  const auto demerits = [](const ShardMatrix& matrix) {
    return std::tuple(matrix.key.empty(), matrix.content.is_subset, matrix.content.is_guess);
  };
  const auto offer = [&](const ShardMatrix& matrix) {
    const bool is_telling =
        matrix.key == found.chosen.key || (!matrix.content.is_guess && !matrix.is_empty);
    if (matrix.content.kind == ValueKind::counts && is_telling &&
        demerits(matrix) < demerits(found.counts))
      found.counts = matrix;
  };
  offer(found.chosen);
  if (found.counts.key.empty() || own.is_guess) {
    for (const std::string& key : likely_counts()) {
      ShardMatrix layer = judge(key);
      layer.content.is_subset = own.is_subset;
      offer(layer);
      if (found.counts.key == key) break;
    }
  }
  offer(found.raw);
  // Beside true counts, fractions that nothing explains were made from those.
  if (own.kind == ValueKind::counts && own.is_guess && found.counts.key != found.chosen.key)
    own.kind = ValueKind::normalised;

  // As in scanpy, tests read raw. But what a run of scpipe's logged is newer than any raw.
  const Content& raw = found.raw.content;
  const bool has_raw =
      !found.raw.key.empty() &&
      (raw.kind == ValueKind::logged || (raw.kind == ValueKind::normalised && own.is_scaled()));
  const bool is_unscaled = own.kind <= ValueKind::logged;
  const bool is_meant = own.kind == ValueKind::logged
                            ? record_.exists || own.is_declared || found.chosen.key != "X"
                            : found.chosen.key != "X" && own.lacks().empty();
  if (has_raw && (!is_unscaled || (!raw.is_subset && (own.is_subset || !is_meant)))) {
    found.unscaled = found.raw;
  } else if (is_unscaled) {
    found.unscaled = found.chosen;
  }
  return found;
}

}  // namespace scpipe
