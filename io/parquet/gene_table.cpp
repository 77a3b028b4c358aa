#include "io/parquet/gene_table.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <mutex>
#include <tuple>

#include "core/text.hpp"
#include "io/shard_checks.hpp"
#include "io/table_file.hpp"

namespace scpipe::pq {
namespace {

using Names = std::vector<std::string>;

// In order of preference.
constexpr std::array kTokenColumns{
    "token_id", "gene_token_id", "soma_joinid", "token", "gene_token", "gene_index",
    "gene_id",  "feature_id",    "gene",        "id",    "index"};
constexpr std::array kNameColumns{
    "gene_symbol", "gene_name", "feature_name",      "symbol",     "gene",       "name",
    "var_id",      "var_names", "__index_level_0__", "ensembl_id", "feature_id", "gene_id",
    "gene_ids",    "Unnamed: 0"};

bool holds_words(const Column& column) {
  return column.kind != Column::Kind::numeric;
}

// As far as the first row that is no whole number.
std::vector<int64_t> whole_numbers(const Column& column) {
  std::vector<int64_t> numbers(column.size());
  for (size_t row = 0; row < numbers.size(); ++row) {
    std::string text = column.to_text(row);
    if (text.ends_with(".0")) text.resize(text.size() - 2);
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), numbers[row]);
    if (error != std::errc() || end != text.data() + text.size()) numbers.resize(row);
  }
  return numbers;
}

// The column's own spelling of `name`, which a person may have typed in capitals.
std::optional<std::string> spelling_of(const Table& table, const std::string& name) {
  if (table.find(name)) return name;
  for (const Table::Entry& entry : table.columns) {
    std::string plain = lower_case(entry.name);
    std::replace(plain.begin(), plain.end(), ' ', '_');
    if (plain == name) return entry.name;
  }
  return std::nullopt;
}

// Returns the name of the column with the tokens, or nothing if rows are counted instead.
std::string place_numbers(GeneTable& genes, const Field& tokens, size_t rows) {
  const std::string file = genes.path.string();
  Names candidates(kTokenColumns.begin(), kTokenColumns.end());
  candidates.insert(candidates.begin(), tokens.name);
  for (const std::string& candidate : candidates) {
    const std::optional<std::string> name = spelling_of(genes.var, candidate);
    if (!name) continue;
    const auto numbers = whole_numbers(*genes.var.find(*name));
    if (numbers.size() < rows && candidate.find("token") != std::string::npos) {
      throw UserError(
          "{}: column '{}' has '{}' for gene {}; give it a whole number, or remove the row", file,
          *name, genes.var.find(*name)->to_text(numbers.size()), numbers.size() + 1);
    }
    if (numbers.size() < rows) continue;
    for (size_t gene = 0; gene < rows; ++gene) {
      if (genes.places.add(numbers[gene], static_cast<int32_t>(gene))) continue;
      throw UserError("{} has {} {} twice; give each gene its own", file, *name, numbers[gene]);
    }
    return *name;
  }
  for (const Table::Entry& entry : genes.var.columns) {
    if (entry.column->is_boolean() || whole_numbers(*entry.column).size() < rows) continue;
    throw UserError("{} has no column token_id to match '{}' with; if '{}' is it, rename that",
                    file, tokens.name, entry.name);
  }
  for (size_t gene = 0; gene < rows; ++gene) {
    genes.places.add(static_cast<int64_t>(gene), static_cast<int32_t>(gene));
  }
  genes.warnings.push_back(fmt::format(
      "{} has no column token_id, so '{}' is taken to count its rows from 0", file, tokens.name));
  return {};
}

// The columns that can name genes, the best first.
Names naming_columns(const Table& table, const std::string& token_column) {
  Names found;
  const auto add = [&](const std::string& name) {
    if (name == token_column || !holds_words(*table.find(name))) return;
    if (!contains(found, name)) found.push_back(name);
  };
  for (const char* candidate : kNameColumns) {
    if (const auto name = spelling_of(table, candidate)) add(*name);
  }
  for (const Table::Entry& entry : table.columns) {
    if (found.empty()) add(entry.name);
  }
  if (!token_column.empty()) found.push_back(token_column);
  return found;
}

GeneTable read_gene_table(const std::filesystem::path& path, const Field& tokens) {
  // Names stay text, and so does a token column that shares its heading with one.
  GeneTable genes{.path = path,
                  .var = read_table(path, {kNameColumns.begin(), kNameColumns.end() - 1})};
  Table& var = genes.var;
  const size_t rows = var.columns.empty() ? 0 : var.columns[0].column->size();
  if (rows == 0)
    throw UserError("{} lists no genes; set input.genes to the gene table", path.string());
  check_gene_count(static_cast<int64_t>(rows), path);

  const bool by_name = tokens.kind == Field::Kind::text;
  Names naming = naming_columns(var, by_name ? "" : place_numbers(genes, tokens, rows));
  if (naming.empty()) {
    throw UserError("{} has no column of gene names; call one gene_symbol", path.string());
  }
  std::vector<std::shared_ptr<Column>> columns;
  for (const std::string& name : naming) columns.push_back(var.find(name));
  size_t nameless = 0;
  for (size_t gene = 0; gene < rows; ++gene) {
    std::string name;
    for (size_t i = 0; i < columns.size() && name.empty(); ++i) name = columns[i]->to_text(gene);
    var.index.push_back(name);
    nameless += columns[0]->is_missing(gene) ? 1 : 0;
  }
  if (nameless > 0) {
    genes.warnings.push_back(
        fmt::format("{} genes of {} have no {}, and are named by another column", nameless,
                    path.string(), naming[0]));
  }
  check_name_lengths(var.index, "gene", path);

  if (by_name) {
    if (const auto namesake = var.find(tokens.name)) columns.insert(columns.begin(), namesake);
    for (const auto& column : columns) {
      for (size_t gene = 0; gene < rows; ++gene) {
        if (!column->is_missing(gene))
          genes.places.add(column->to_text(gene), static_cast<int32_t>(gene));
      }
    }
  }
  var.erase(naming[0]);
  if (!is_unnamed_index(naming[0]) && !naming[0].starts_with("Unnamed")) var.index_name = naming[0];
  std::erase_if(var.columns, [](const Table::Entry& entry) {
    return is_unnamed_index(entry.name) && !holds_words(*entry.column);
  });
  return genes;
}

}  // namespace

std::shared_ptr<const GeneTable> load_gene_table(const std::filesystem::path& path,
                                                 const Field& tokens) {
  using Key = std::tuple<std::filesystem::path, std::string, bool>;
  static std::mutex mutex;
  static std::map<Key, std::weak_ptr<const GeneTable>> loaded;
  const std::scoped_lock guard(mutex);
  std::weak_ptr<const GeneTable>& known =
      loaded[{path, tokens.name, tokens.kind == Field::Kind::text}];
  std::shared_ptr<const GeneTable> genes = known.lock();
  if (!genes) known = genes = std::make_shared<const GeneTable>(read_gene_table(path, tokens));
  return genes;
}

}  // namespace scpipe::pq
