#include "app/inspect/gene_names.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "pipeline/config/pattern.hpp"
#include "pipeline/input/gene_matching.hpp"

namespace scpipe::inspect {
namespace {

struct Spelling {
  const char* pattern;
  size_t fewest_genes = 1;  // more, where a stray match would be no proof
};

// The plainest first: a later one must match more genes to be chosen.
constexpr std::array kSymbolSpellings{
    Spelling{"^MT-"},                          // humans
    Spelling{"^mt-"},                          // mice and zebrafish
    Spelling{"^Mt-"},                          // rats
    Spelling{"^mt:"},                          // flies
    Spelling{"(?i)^mt-"},                      // files of several kinds
    Spelling{"(?i)^mt[._](nd|co|atp|cyt?b)"},  // after R has mended the names
    Spelling{"(?i)(^|_)mt-"},                  // after a genome's name
    Spelling{"^ATMG[0-9]"}};                   // Arabidopsis
// For names without a prefix: the 13 protein genes, by NCBI's symbols or Ensembl's ids.
constexpr std::array kOtherSpellings{
    Spelling{"^(ND[1-6]|ND4L|COX[1-3]|ATP[68]|CYTB)$", 5},
    Spelling{"^ENSG00000(198(695|712|727|763|786|804|840|886|888|899|938)|212907|228253)"},
    Spelling{"^ENSMUSG000000(643(41|45|51|54|56|57|58|60|63|67|68|70)|65947)"}};

template <typename Name>
std::optional<Mitochondrial> best_match(std::span<const Spelling> spellings, size_t genes,
                                        const Name& name_of) {
  std::string any;
  for (const Spelling& spelling : spellings) {
    any += std::string(any.empty() ? "(?:" : "|(?:") + spelling.pattern + ")";
  }
  std::vector<size_t> candidates;
  const Pattern any_pattern(any);
  for (size_t gene = 0; gene < genes; ++gene) {
    if (any_pattern.matches(name_of(gene))) candidates.push_back(gene);
  }
  std::optional<Mitochondrial> best;
  for (const Spelling& spelling : spellings) {
    const Pattern pattern(spelling.pattern);
    Mitochondrial found{.pattern = spelling.pattern, .genes = Mask(genes)};
    for (const size_t gene : candidates) {
      if (!pattern.matches(name_of(gene))) continue;
      found.genes[gene] = 1;
      found.names.emplace_back(name_of(gene));
    }
    if (found.names.size() >= (best ? best->names.size() + 1 : spelling.fewest_genes)) {
      best = std::move(found);
    }
  }
  return best;
}

std::string first_column(const Table& var, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (const Table::Entry& entry : var.columns) {
      if (lower_case(entry.name) == name && entry.column->kind != Column::Kind::numeric) {
        return entry.name;
      }
    }
  }
  return {};
}

}  // namespace

std::optional<Mitochondrial> find_mitochondrial(const Table& var) {
  const size_t genes = var.index.size();
  std::vector<std::string> columns{symbol_column(var)};
  for (const Table::Entry& entry : var.columns) {
    if (entry.column->kind != Column::Kind::numeric && entry.name != columns[0]) {
      columns.push_back(entry.name);
    }
  }
  std::erase(columns, "");
  for (const auto spellings :
       {std::span<const Spelling>(kSymbolSpellings), std::span<const Spelling>(kOtherSpellings)}) {
    if (auto found = best_match(spellings, genes, [&](size_t gene) { return var.index[gene]; })) {
      return found;
    }
    for (const std::string& name : columns) {
      const Column& column = *var.find(name);
      if (auto found =
              best_match(spellings, genes, [&](size_t gene) { return column.to_text(gene); })) {
        found->column = name;
        return found;
      }
    }
  }
  return std::nullopt;
}

NameKind kind_of_index(const Table& var) {
  size_t numbers = 0;
  for (size_t gene = 0; gene < var.index.size(); ++gene) {
    const std::string_view name = var.index[gene];
    numbers += std::ranges::all_of(name, is_digit) ? 1 : 0;
  }
  if (numbers > 0 && numbers == var.index.size()) return NameKind::numbers;
  return are_ensembl_ids(var.index) ? NameKind::ensembl_ids : NameKind::symbols;
}

std::string symbol_column(const Table& var) {
  return first_column(var, {"feature_name", "gene_symbol", "gene_symbols", "gene_name",
                            "gene_names", "symbol", "symbols", "features", "gene", "name"});
}

}  // namespace scpipe::inspect
