#include "io/table/name_kinds.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/text.hpp"

namespace scpipe {
namespace {

// In lower case. Large families, whose members end in a number or more.
constexpr std::array kGeneFamilies{
    "abca", "abcb",  "adam",  "aldh", "ankrd", "arhgap", "atp",  "ccdc", "ccl",
    "cdh",  "cdk",   "col",   "cox",  "cxcl",  "cyp",    "ddx",  "eif",  "fam",
    "fgf",  "gpr",   "hist",  "hoxa", "il",    "krt",    "linc", "lrrc", "mir",
    "mrpl", "ndufa", "ndufb", "olfr", "rab",   "rnf",    "rpl",  "rps",  "s100a",
    "slc",  "sox",   "tmem",  "trim", "usp",   "wdr",    "wnt",  "zfp",  "znf"};
// Those that small panels have too.
constexpr std::array kCommonGenes{
    "a1bg",  "a2m",    "acta2", "actb",   "aif1",  "apoe",  "aqp4",  "b2m",    "cd14",
    "cd19",  "cd3d",   "cd3e",  "cd68",   "cd74",  "cd79a", "cd8a",  "cst3",   "dcn",
    "epcam", "fcgr3a", "foxp3", "gad1",   "gad2",  "gapdh", "gfap",  "gnly",   "gzmb",
    "lyz",   "malat1", "mbp",   "mki67",  "ms4a1", "nkg7",  "olig1", "pdgfra", "pecam1",
    "ppbp",  "ptprc",  "pvalb", "snap25", "tp53",  "vim",   "vwf",   "xist",   "xkr4"};
constexpr std::array kGeneHeadings{
    "gene",          "genes",   "geneid",   "geneids",    "genename",    "genenames", "genesymbol",
    "symbol",        "feature", "features", "featureid",  "featurename", "ensembl",   "ensemblid",
    "ensemblgeneid", "entrez",  "entrezid", "hgncsymbol", "varnames"};
constexpr std::array kCellHeadings{
    "cell",     "cells",       "cellid",   "cellindex", "cellname", "celllabel",      "barcode",
    "barcodes", "cellbarcode", "entityid", "obsnames",  "spot",     "barcodesublibid"};

bool has_number_after(std::string_view name, std::string_view start) {
  return name.starts_with(start) && name.size() > start.size() && is_digit(name[start.size()]);
}

// Such as cell12, Cell_12 and gene-3.
bool is_numbered(std::string_view name, std::string_view word) {
  if (!name.starts_with(word)) return false;
  name.remove_prefix(word.size());
  if (name.find_first_of("_-. ") == 0) name.remove_prefix(1);
  return !name.empty() && is_digit(name[0]);
}

bool is_cell_name(std::string_view name) {
  constexpr size_t kShortestBarcode = 8;
  size_t run = 0;
  for (const char letter : name) {
    run = contains(std::string_view("ACGTN"), letter) ? run + 1 : 0;
    if (run == kShortestBarcode) return true;
  }
  const std::string lower = lower_case(name);
  return std::ranges::any_of(std::array{"cell", "spot", "srr", "err", "gsm"},
                             [&](const char* word) { return is_numbered(lower, word); });
}

bool is_gene_name(std::string_view name) {
  const std::string lower = lower_case(name);
  const auto is_of = [&](const char* family) { return has_number_after(lower, family); };
  return is_ensembl_id(name) || is_numbered(lower, "gene") || contains(kCommonGenes, lower) ||
         std::ranges::any_of(kGeneFamilies, is_of) || lower.starts_with("mt-") ||
         lower.starts_with("hla-") || (is_digit(name[0]) && name.ends_with("Rik"));
}

std::string_view feature_type_of(std::string_view name) {
  if (name.ends_with("|pAbO")) return "Antibody Capture";
  if (name.starts_with("__")) return "Unassigned";  // htseq-count's
  if (is_summary(name)) return "Summary";
  const std::string lower = lower_case(name);
  if (is_numbered(lower, "blank")) return "Blank";
  for (const char* word : {"negprb", "negative", "negprobe"}) {
    if (is_numbered(lower, word)) return "Negative Probe";
  }
  const bool is_code = is_numbered(lower, "systemcontrol") || is_numbered(lower, "falsecode");
  return is_code ? "System Control" : "Gene Expression";
}

}  // namespace

bool is_summary(std::string_view name) {
  constexpr std::array kWords{
      "total",    "totals",  "grand total", "sum",          "mean", "average", "total_counts",
      "n_counts", "n_genes", "ncount_rna",  "nfeature_rna", "numi", "ngene"};
  return contains(kWords, lower_case(name));
}

bool is_ensembl_id(std::string_view name) {
  constexpr size_t kFewestDigits = 6;
  const size_t digits = name.find_first_of("0123456789");
  if (digits == name.npos || name.size() - digits < kFewestDigits) return false;
  const std::string_view stem = name.substr(0, digits);
  return (stem.starts_with("ENS") && stem.ends_with('G')) || stem == "FBgn" || stem == "WBGene" ||
         (stem == "AT" && name[3] == 'G');
}

Named what_is_named(const Strings& names) {
  constexpr size_t kSample = 2000;
  // About a fifth of a mammal's symbols are among those above.
  constexpr size_t kOneGeneIn = 25;
  const size_t sampled = std::min(names.size(), kSample);
  size_t cells = 0, genes = 0;
  for (size_t i = 0; i < sampled; ++i) {
    const std::string_view name = names[i * names.size() / sampled];
    if (name.empty()) continue;
    const bool is_cell = is_cell_name(name);
    cells += is_cell ? 1 : 0;
    genes += !is_cell && is_gene_name(name) ? 1 : 0;
  }
  if (2 * cells > sampled) return Named::cells;
  return genes > 0 && kOneGeneIn * genes >= sampled ? Named::genes : Named::unknown;
}

Named what_is_headed(std::string_view heading) {
  std::string word = lower_case(heading);
  std::erase_if(word, [](char letter) { return contains(std::string_view("_-. #"), letter); });
  if (contains(kGeneHeadings, word)) return Named::genes;
  return contains(kCellHeadings, word) ? Named::cells : Named::unknown;
}

std::optional<Side> side_of_cells(const Strings& rows, const Strings& columns,
                                  std::string_view heading) {
  const Named down = what_is_named(rows), across = what_is_named(columns);
  if (down != across) {
    return down == Named::cells || across == Named::genes ? Side::rows : Side::columns;
  }
  // pandas keeps an axis' name in the corner when it turns a table, so the names come first.
  const Named headed = down == Named::unknown ? what_is_headed(heading) : Named::unknown;
  if (headed == Named::unknown) return std::nullopt;
  return headed == Named::cells ? Side::rows : Side::columns;
}

Side require_side_of_cells(const Strings& rows, const Strings& columns, std::string_view heading,
                           Side given, const std::filesystem::path& path) {
  if (given != Side::unknown) return given;
  if (const std::optional<Side> side = side_of_cells(rows, columns, heading)) return *side;
  throw UserError(
      "{} has rows such as '{}' and columns such as '{}', and either may be the cells; set "
      "input.cells to rows or columns",
      path.string(), rows.empty() ? "" : rows[0], columns.empty() ? "" : columns[0]);
}

std::optional<Column> feature_types_of(const Strings& names) {
  Strings types;
  bool has_others = false;
  for (size_t i = 0; i < names.size(); ++i) {
    types.push_back(feature_type_of(names[i]));
    has_others |= types[i] != feature_type_of("");
  }
  return has_others ? std::optional(Column::of_text(std::move(types))) : std::nullopt;
}

}  // namespace scpipe
