#include "pipeline/methods/gene_list.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>
#include <unordered_map>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/table_file.hpp"

namespace scpipe {
namespace {

using Names = std::vector<std::string>;
using GeneIndex = std::unordered_map<std::string_view, int32_t>;

GeneIndex index_of(const Strings& gene_names) {
  GeneIndex index;
  for (size_t gene = 0; gene < gene_names.size(); ++gene) {
    index.emplace(gene_names[gene], static_cast<int32_t>(gene));
  }
  return index;
}

constexpr size_t kMostNamed = 50;

Names read_column(const std::filesystem::path& file, const std::string& name) {
  const Table table = read_table(file, {name});
  const auto column = table.find(name);
  if (!column) {
    throw UserError("{} has no column '{}'; {}", file.string(), name, suggest(name, table.names()));
  }
  Names names;
  for (size_t row = 0; row < column->size(); ++row) {
    std::string text = column->to_text(row);
    if (!text.empty() && !text.starts_with('#')) names.push_back(std::move(text));
  }
  return names;
}

// R heads a saved vector with "x", and pandas with "0".
bool is_heading(const std::string& line) {
  const std::string text = lower_case(line);
  return text == "x" || text == "0" || text.find("gene") != std::string::npos ||
         text.find("symbol") != std::string::npos || text.find("name") != std::string::npos;
}

// "CD3D CD3E" is two genes, unless the input has one of that name.
void add_genes(const std::string& item, const GeneIndex& known, Names& names) {
  std::istringstream text(item);
  const Names words{std::istream_iterator<std::string>(text), {}};
  const bool splits = !known.contains(item) && std::ranges::any_of(words, [&](const auto& word) {
    return known.contains(word);
  });
  if (splits) {
    names.insert(names.end(), words.begin(), words.end());
  } else {
    names.push_back(item);
  }
}

// Names on lines of their own, side by side, or both. A table has a heading for each of its
// columns, or a column without any gene.
Names read_plain_list(const std::filesystem::path& file, const GeneIndex& known) {
  std::vector<Names> lines = read_list(file);
  const auto is_gene = [&](const std::string& name) { return known.contains(name); };
  if (lines.size() > 1 && lines[0].size() == 1 && !is_gene(lines[0][0]) &&
      is_heading(lines[0][0])) {
    lines.erase(lines.begin());
  }
  if (lines.size() > 1 && lines[0].size() > 1) {
    const auto has_genes = [&](size_t column) {
      return std::ranges::any_of(
          lines, [&](const Names& line) { return column < line.size() && is_gene(line[column]); });
    };
    if (std::ranges::none_of(lines[0], is_gene) || !has_genes(0) || !has_genes(1)) {
      throw UserError("{} has several columns ({}); say which has the genes with 'column'",
                      file.string(), some_of(lines[0], kMostNamed));
    }
  }
  Names names;
  for (const Names& line : lines) {
    for (const std::string& item : line) add_genes(item, known, names);
  }
  return names;
}

std::string why_none_is_found(const Names& names, const Strings& gene_names) {
  std::set<std::string> lowered;
  for (const std::string& name : names) lowered.insert(lower_case(name));
  for (size_t gene = 0; gene < gene_names.size(); ++gene) {
    if (!lowered.contains(lower_case(gene_names[gene]))) continue;
    return fmt::format("case matters, and it has '{}'", gene_names[gene]);
  }
  if (names.size() == 1 && names[0].find_first_of("./") != std::string::npos) {
    return fmt::format("if that is a file, write {{file: {}}}", names[0]);
  }
  return fmt::format("its genes have names like '{}', and input.var_names can choose others",
                     gene_names.empty() ? "" : gene_names[0]);
}

}  // namespace

Option& GeneListOption::declare(Options& options, std::string help) {
  keys_ = Options(options.folder());
  keys_.add("genes", inline_names_, "The genes' names");
  keys_.add("file", file_, "In place of genes: a file with a name on each line, or a table");
  keys_.add("column", column_, "The column of a CSV, TSV or parquet table that has the names");
  Option& option = options.add_section(option_, keys_, std::move(help), "genes");
  return is_required_ ? option.required() : option;
}

void GeneListOption::plan(Plan& plan) {
  if (file_.empty() ? column_.has_value() : !inline_names_.empty()) {
    return plan.mistake(option_, option_ + " takes either genes, or a file and perhaps its column");
  }
  const Strings& gene_names = plan.forecast.var.index;
  const GeneIndex known = index_of(gene_names);
  names_ = inline_names_;
  if (!file_.empty()) {
    try {
      names_ = column_ ? read_column(file_, *column_) : read_plain_list(file_, known);
    } catch (const UserError& error) {
      return plan.mistake(option_, error.what());
    }
  }
  if (names_.empty()) {
    if (is_required_ || !file_.empty()) {
      plan.mistake(option_, fmt::format("{} names no gene; list at least one",
                                        file_.empty() ? option_ : file_.string()));
    }
  } else if (std::ranges::none_of(names_, [&](const auto& name) { return known.contains(name); })) {
    plan.mistake(option_, fmt::format("the input has no gene of {}, such as '{}'; {}", option_,
                                      names_[0], why_none_is_found(names_, gene_names)));
  }
}

std::vector<int32_t> GeneListOption::columns_in(const View& view, const Strings& gene_names,
                                                const std::string& stage) const {
  const GeneIndex known = index_of(gene_names);
  std::set<std::string_view> seen;
  std::vector<int32_t> columns;
  Names absent, dropped;
  for (const std::string& name : names_) {
    if (!seen.insert(name).second) continue;
    const auto found = known.find(name);
    if (found == known.end()) {
      absent.push_back(name);
    } else if (const int32_t column = view.genes()->column_of[found->second]; column < 0) {
      dropped.push_back(name);
    } else {
      columns.push_back(column);
    }
  }
  if (columns.empty()) {
    throw UserError("{}: earlier stages dropped every gene of {} ({}); move it before them", stage,
                    option_, some_of(dropped, kMostNamed));
  }
  const auto warn_of = [&](const Names& names, const char* why) {
    if (names.empty()) return;
    log::warn("{}: ignoring {} of {} that {}: {}", stage, plural(std::ssize(names), "gene"),
              option_, why, some_of(names, kMostNamed));
  };
  warn_of(absent, "the input lacks");
  warn_of(dropped, "earlier stages dropped, or some shard lacks");
  return columns;
}

}  // namespace scpipe
