#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "app/inspect/file_facts.hpp"
#include "app/inspect/inspect.hpp"
#include "core/log.hpp"
#include "core/terminal.hpp"
#include "core/text.hpp"

namespace scpipe::inspect {
namespace {

constexpr size_t kMostInFull = 3;
constexpr size_t kMostRows = 40;
constexpr size_t kMostColumns = 60;
constexpr size_t kMostNames = 24;

std::string listed(const std::vector<std::string>& names, size_t most, size_t total = 0) {
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(most, names.size()); ++i) shown.push_back(clipped(names[i]));
  total = std::max(total, names.size());
  const auto rest = static_cast<int64_t>(total - shown.size());
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     rest > 0 ? " and " + with_commas(rest) + " more" : "");
}

std::string count_text(std::optional<int64_t> count) {
  return count ? with_commas(*count) : "?";
}

std::string size_text(int64_t bytes) {
  return bytes < 1000 ? plural(bytes, "byte") : as_size(static_cast<double>(bytes));
}

std::string verdict(const MatrixFacts& matrix) {
  constexpr std::array kWords{
      "counts", "fractional counts",         "normalised", "logged",
      "scaled", "processed in several ways", "only zeros", "has NaN or infinity"};
  return matrix.fault.empty() ? kWords.at(static_cast<size_t>(matrix.kind())) : "unreadable";
}

std::string nonzeros_text(const FileFacts& file, const MatrixSample& sample) {
  if (sample.is_whole) return with_commas(sample.nonzeros);
  if (sample.stored_values) return with_commas(*sample.stored_values) + " stored";
  return "about " + count_text(likely_nonzeros(file, sample));
}

std::string matrices_text(const FileFacts& file) {
  if (file.matrices.empty()) return "  no matrix\n";
  TextRows rows{{"matrix", "genes", "type", "non-zeros", "largest", "looks like", "judged by"}};
  std::string faults;
  for (const MatrixFacts& matrix : file.matrices) {
    if (!matrix.fault.empty()) {
      faults +=
          fmt::format("  {} can't be read: {}\n", clipped(matrix.key), printable(matrix.fault));
      continue;
    }
    const MatrixSample& sample = matrix.sample;
    rows.push_back(
        {clipped(matrix.key), matrix.genes ? with_commas(std::ssize(matrix.genes->var.index)) : "?",
         type_name(matrix.type), nonzeros_text(file, sample),
         fmt::format("{:.6g}", sample.traits.largest), verdict(matrix),
         sample.is_whole ? "all values" : "a sample of " + plural(sample.nonzeros, "value")});
  }
  return aligned(rows, "  ", "lrlrr") + faults;
}

std::string genes_text(const GeneFacts& genes, const std::string& label) {
  std::vector<std::string> first;
  for (size_t gene = 0; gene < std::min<size_t>(3, genes.var.index.size()); ++gene) {
    first.emplace_back(genes.var.index[gene]);
  }
  std::string text = fmt::format("\n  {}: {}\n", label, listed(first, 3, genes.var.index.size()));
  if (!genes.var.columns.empty()) {
    text += wrapped("var columns: " + listed(genes.var.names(), kMostNames), "    ");
  }
  if (!genes.mitochondrial) return text + "    mitochondrial: none found\n";
  const Mitochondrial& found = *genes.mitochondrial;
  return text +
         wrapped(
             fmt::format("mitochondrial: {} match \"{}\"{}: {}", found.names.size(), found.pattern,
                         found.column.empty() ? "" : " in the column " + clipped(found.column),
                         listed(found.names, 3)),
             "    ");
}

std::string obs_text(const FileFacts& file) {
  if (file.obs.empty()) return "\n  obs: no columns\n";
  TextRows rows;
  for (const ColumnFacts& column : file.obs) {
    if (rows.size() == kMostColumns) break;
    const int64_t values = column.categories.value_or(column.distinct);
    const bool is_counted = column.categories || column.distinct > 0;
    const bool has_more = values > std::ssize(column.examples) && !column.examples.empty();
    rows.push_back({clipped(column.name), column.type, is_counted ? plural(values, "value") : "",
                    clipped(listed(column.examples, 4) + (has_more ? ", ..." : ""), 56)});
  }
  const std::string part = file.obs_rows_read < file.cells ? ", with the values in a sample of " +
                                                                 plural(file.obs_rows_read, "cell")
                                                           : "";
  const size_t rest = file.obs.size() - rows.size();
  return fmt::format("\n  obs: {}{}\n{}{}", plural(std::ssize(file.obs), "column"), part,
                     aligned(rows, "    ", "llr"),
                     rest > 0 ? fmt::format("    and {} more, which --json lists\n", rest) : "");
}

std::string other_keys_text(const FileFacts& file) {
  std::map<std::string, std::vector<std::string>> groups;
  for (const std::string& key : file.other_keys) {
    const size_t slash = key.find('/');
    groups[key.substr(0, slash)].push_back(key.substr(slash + 1));
  }
  std::string text;
  for (const auto& [group, names] : groups) {
    text += wrapped(fmt::format("{}: {}", clipped(group), listed(names, kMostNames)), "  ");
  }
  return text;
}

std::string in_full(const FileFacts& file) {
  std::string text = printable(file.path.string()) + "\n";
  if (!file.fault.empty()) return text + "  " + printable(file.fault) + "\n";
  text += fmt::format("  {} cells x {} genes; {}; {}\n\n{}", count_text(file.cells),
                      count_text(file.genes), printable(file.format), size_text(file.bytes),
                      matrices_text(file));
  const GeneFacts* shown = nullptr;
  for (const MatrixFacts& matrix : file.matrices) {
    if (!matrix.genes || (shown != nullptr && shown->var.index == matrix.genes->var.index))
      continue;
    shown = matrix.genes.get();
    text += genes_text(*shown, matrix.key == "raw" ? "raw's genes" : "genes");
  }
  text += obs_text(file);
  std::string rest = other_keys_text(file);
  if (!file.gene_table.empty())
    rest += fmt::format("  gene table: {}\n", printable(file.gene_table.string()));
  for (const std::string& note : file.notes) rest += wrapped("note: " + printable(note), "  ");
  return rest.empty() ? text : text + "\n" + rest;
}

std::string matrices_summary(const FileFacts& file) {
  if (!file.is_sampled) return listed(file.matrix_keys, 3);
  std::vector<std::string> verdicts;
  verdicts.reserve(file.matrices.size());
  for (const MatrixFacts& matrix : file.matrices) {
    verdicts.push_back(fmt::format("{}: {}", clipped(matrix.key, 24), verdict(matrix)));
  }
  return verdicts.empty() ? "none" : listed(verdicts, 3);
}

// A row for each file, or of many files only for those that were sampled.
std::string overview(const std::vector<FileFacts>& files) {
  TextRows rows{{"file", "cells", "genes", "mito", "format", "matrices"}};
  int64_t readable = 0, cells = 0, bytes = 0;
  bool all_counted = true;
  for (const FileFacts& file : files) {
    if (!file.fault.empty()) continue;
    ++readable;
    cells += file.cells.value_or(0);
    bytes += file.bytes;
    all_counted = all_counted && file.cells;
    if (files.size() > kMostRows && (!file.is_sampled || rows.size() > kMostRows)) continue;
    const GeneFacts* genes = file.matrices.empty() ? nullptr : file.matrices[0].genes.get();
    const size_t mitochondrial =
        genes != nullptr && genes->mitochondrial ? genes->mitochondrial->names.size() : 0;
    rows.push_back({printable(file.path.string()), count_text(file.cells), count_text(file.genes),
                    genes != nullptr ? std::to_string(mitochondrial) : "?", printable(file.format),
                    matrices_summary(file)});
  }
  if (readable == 0) return {};
  std::string text = aligned(rows, "", "lrrr");
  if (const int64_t rest = readable + 1 - std::ssize(rows); rest > 0) {
    text += fmt::format("and {} more among them, which --json lists\n", with_commas(rest));
  }
  return text + fmt::format("\n{}: {}{}, {}. The matrices are judged by samples.\n",
                            plural(readable, "file"), all_counted ? "" : "at least ",
                            plural(cells, "cell"), size_text(bytes));
}

std::string faults_text(const std::vector<FileFacts>& files) {
  constexpr int64_t kMostFaults = 10;
  std::string text;
  int64_t count = 0;
  for (const FileFacts& file : files) {
    if (!file.fault.empty() && ++count <= kMostFaults)
      text += fmt::format("  {}\n", printable(file.fault));
  }
  if (count > kMostFaults) text += fmt::format("  and {} more\n", with_commas(count - kMostFaults));
  return count == 0 ? "" : "\nCan't be read:\n" + text;
}

}  // namespace

std::string as_text(const std::vector<FileFacts>& files) {
  std::string text;
  if (files.size() <= kMostInFull) {
    for (const FileFacts& file : files) text += (text.empty() ? "" : "\n") + in_full(file);
    return text;
  }
  text = overview(files);
  const auto first =
      std::ranges::find_if(files, [](const FileFacts& file) { return file.is_sampled; });
  if (first != files.end()) text += "\nThe first in full: " + in_full(*first);
  return text + faults_text(files);
}

}  // namespace scpipe::inspect
