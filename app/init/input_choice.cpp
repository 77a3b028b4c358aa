#include "app/init/input_choice.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/error.hpp"
#include "core/terminal.hpp"
#include "core/text.hpp"
#include "pipeline/input/gene_join.hpp"

namespace scpipe::init {
namespace {

using inspect::FileFacts;
using inspect::Look;
using inspect::MatrixFacts;

// How far values have been processed. Files can be joined only where that is the same.
enum class Stage { counts, normalised, logged, scaled, unusable };

// RNA velocity's layers hold counts, but each only some of them.
bool is_partial(const std::string& key) {
  const std::string name = lower_case(key);
  return name.find("spliced") != std::string::npos || name.ends_with("/ambiguous") ||
         name.ends_with("/nascent") || name.ends_with("/mature");
}

Stage stage_of(const MatrixFacts& matrix) {
  constexpr std::array kStages{Stage::counts, Stage::counts,   Stage::normalised, Stage::logged,
                               Stage::scaled, Stage::unusable, Stage::unusable,   Stage::unusable};
  if (!matrix.fault.empty()) return Stage::unusable;
  const Stage stage = kStages.at(static_cast<size_t>(matrix.kind()));
  // A few genes' counts can't be normalised.
  return stage == Stage::counts && matrix.content.is_subset ? Stage::unusable : stage;
}

// The least is the best. Fractions in a layer of no telling name may be anything.
std::tuple<bool, bool, bool, Look, int> demerits(const MatrixFacts& matrix) {
  const std::string name = lower_case(matrix.key);
  int place =
      name.find("count") != std::string::npos || name.find("umi") != std::string::npos ? 3 : 4;
  if (matrix.key == "raw") place = 2;
  if (matrix.key == "layers/counts") place = 1;
  if (matrix.key == "X") place = 0;
  const bool is_doubtful = is_partial(matrix.key) || (place == 4 && matrix.kind() != Look::counts);
  return {stage_of(matrix) == Stage::unusable, is_doubtful, matrix.content.is_subset, matrix.kind(),
          place};
}

const MatrixFacts& best_matrix(const FileFacts& file) {
  const std::string name = printable(file.path.string());
  if (file.matrices.empty()) {
    throw UserError(
        "{} holds no matrix, so there are no counts to start from; give a file that has them",
        name);
  }
  const MatrixFacts& best = *std::min_element(
      file.matrices.begin(), file.matrices.end(),
      [](const MatrixFacts& a, const MatrixFacts& b) { return demerits(a) < demerits(b); });
  if (stage_of(best) != Stage::unusable) return best;
  if (!best.fault.empty()) throw UserError("{}: {}", name, printable(best.fault));
  const char* lack = "has only a subset of the genes";
  if (best.kind() == Look::mixed) lack = "was processed differently in some cells";
  if (best.kind() == Look::zeros) lack = "holds only zeros";
  if (best.kind() == Look::not_finite) lack = "has NaN or infinity";
  throw UserError("{} has no matrix to start from: {} {}; give a file with the counts", name,
                  printable(best.key), lack);
}

bool has_matrix(const FileFacts& file, const std::string& key) {
  return contains(file.matrix_keys, key);
}

// What input.matrix would take of this file; null if it has none of the keys.
const MatrixFacts* taken_matrix(const FileFacts& file, const std::vector<std::string>& keys) {
  for (const std::string& key : keys) {
    if (const MatrixFacts* matrix = file.matrix(key)) return matrix;
  }
  return nullptr;
}

// An order of the sources' keys that gives every file its own choice, or one as good.
std::vector<std::string> order_keys(std::vector<InputChoice::Source>& sources) {
  constexpr int kMostOrders = 720;
  std::set<std::string> distinct;
  for (const InputChoice::Source& source : sources) distinct.insert(source.matrix->key);
  std::vector<std::string> keys(distinct.begin(), distinct.end());
  for (int tried = 0; tried < kMostOrders; ++tried) {
    const bool suits = std::ranges::all_of(sources, [&](const auto& source) {
      const MatrixFacts& taken = *taken_matrix(*source.file, keys);
      return taken.fault.empty() && taken.kind() == source.matrix->kind() &&
             taken.content.is_subset == source.matrix->content.is_subset;
    });
    if (suits) {
      for (InputChoice::Source& source : sources) source.matrix = taken_matrix(*source.file, keys);
      return keys;
    }
    if (!std::next_permutation(keys.begin(), keys.end())) break;
  }
  throw UserError(
      "the files keep their counts in different places ({}), and no order of input.matrix suits "
      "them all; save them alike, with the counts in layers/counts",
      printable(fmt::format("{}", fmt::join(distinct, ", "))));
}

void choose_matrix(const std::vector<FileFacts>& files, InputChoice& choice) {
  constexpr std::array kStageWords{"counts", "only normalised values", "only logged values",
                                   "only scaled values"};
  for (const FileFacts& file : files) {
    choice.cells += file.cells.value_or(0);
    if (!file.is_sampled || file.cells == 0) continue;
    const InputChoice::Source& source =
        choice.sources.emplace_back(InputChoice::Source{&file, &best_matrix(file)});
    const InputChoice::Source& first = choice.sources[0];
    choice.is_subset |= source.matrix->content.is_subset;
    choice.skips_steps |= !source.matrix->content.lacks().before(Transform::scale).empty();
    if (stage_of(*source.matrix) == stage_of(*first.matrix)) continue;
    throw UserError("{} has {}, but {} has {}; they can't be analysed together, so leave one out",
                    printable(first.file->path.string()),
                    kStageWords.at(static_cast<size_t>(stage_of(*first.matrix))),
                    printable(file.path.string()),
                    kStageWords.at(static_cast<size_t>(stage_of(*source.matrix))));
  }
  if (choice.sources.empty()) throw UserError("{} has no cells", printable(files[0].path.string()));
  choice.matrix = order_keys(choice.sources);
  choice.kind = choice.sources[0].matrix->kind();
  // A file without cells still has to open.
  for (const FileFacts& file : files) {
    const auto has = [&](const std::string& key) { return has_matrix(file, key); };
    if (file.matrix_keys.empty() || std::ranges::any_of(choice.matrix, has)) continue;
    choice.matrix.push_back(file.matrix_keys[0]);
  }
}

// Without genes where the files have none in common.
Table joined(const std::vector<ShardGenes>& shards, const InputConfig& config) {
  try {
    return join_genes(shards, config).var;
  } catch (const UserError&) {
    return {};
  }
}

void choose_genes(InputChoice& choice) {
  std::vector<ShardGenes> shards;
  std::set<std::string> symbol_columns, id_columns;
  size_t most = 0;
  InputConfig config;
  for (const InputChoice::Source& source : choice.sources) {
    const Table& var = source.matrix->genes->var;
    shards.push_back({source.file->path,
                      std::make_shared<Column>(Column::of_text(var.index)),
                      {.index_name = var.index_name, .columns = var.columns}});
    most = std::max(most, var.index.size());
    const inspect::NameKind names = inspect::kind_of_index(var);
    if (names == inspect::NameKind::numbers && config.var_names.empty())
      config.var_names = inspect::symbol_column(var);
    if (names != inspect::NameKind::symbols) symbol_columns.insert(inspect::symbol_column(var));
    id_columns.insert(id_column(var));
  }
  Table var = joined(shards, config);
  const auto try_instead = [&](const InputConfig& other) {
    constexpr double kWorthwhileGain = 1.02;
    if (var.index.size() == most) return;
    Table better = joined(shards, other);
    if (static_cast<double>(better.index.size()) <=
        kWorthwhileGain * static_cast<double>(var.index.size()))
      return;
    var = std::move(better);
    config = other;
  };
  for (const std::string& column : id_columns)
    try_instead({.var_names = config.var_names, .join_on = column});
  for (const std::string& column : symbol_columns) try_instead({.var_names = column});
  if (var.index.empty()) {
    throw UserError(
        "{} and the other files have no gene in common; give files of one species, with "
        "genes that are named alike",
        printable(shards[0].file));
  }
  choice.shared_genes = var.index.size();
  choice.var_names = config.var_names;
  choice.join_on = config.join_on;
  choice.outer_join = config.outer_join = 2 * var.index.size() < most;
  choice.genes.var = choice.outer_join ? joined(shards, config) : std::move(var);
  choice.genes.mitochondrial = inspect::find_mitochondrial(choice.genes.var);
}

}  // namespace

InputChoice choose_input(const std::vector<FileFacts>& files) {
  for (const FileFacts& file : files) {
    if (!file.fault.empty()) throw UserError("{}", printable(file.fault));
  }
  InputChoice choice;
  choose_matrix(files, choice);
  choose_genes(choice);
  return choice;
}

}  // namespace scpipe::init
