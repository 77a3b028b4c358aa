#include "app/init/config_text.hpp"

#include <map>

#include "app/init/config_paths.hpp"
#include "app/init/stage_lines.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "pipeline/input/shard_list.hpp"

namespace scpipe::init {
namespace {

namespace fs = std::filesystem;
using inspect::FileFacts;
using inspect::Look;

void check_names(const std::vector<fs::path>& paths) {
  const std::vector<std::string> names = names_from_paths(paths);
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto [earlier, is_new] = places.emplace(names[i], i);
    if (is_new) continue;
    throw UserError("{} and {} would both be the sample '{}'; leave one out, or rename it",
                    paths[earlier->second].string(), paths[i].string(), names[i]);
  }
}

fs::path gene_table_of(const std::vector<FileFacts>& files) {
  fs::path table;
  for (const FileFacts& file : files) {
    std::error_code ignored;
    if (table.empty()) table = file.gene_table;
    if (file.gene_table.empty() || fs::equivalent(table, file.gene_table, ignored)) continue;
    throw UserError(
        "the files have two gene tables, {} and {}, and a run takes one; choose it with --genes",
        table.string(), file.gene_table.string());
  }
  return table;
}

std::string matrix_remark(const InputChoice& input) {
  if (input.kind == Look::normalised)
    return "no counts were found; these values look normalised, so they are only logged";
  if (input.kind == Look::logged)
    return "no counts were found; these values look logged, so they aren't logged again";
  if (input.kind == Look::scaled)
    return "no counts were found; these values look scaled, so the stages start at pca";
  if (input.matrix.size() > 1) return "the counts: the first of these that a file has";
  return input.kind == Look::counts ? "whole numbers, so these are taken for the counts"
                                    : "not whole numbers, but neither normalised nor logged, so "
                                      "these are fractional counts";
}

void write_genes(const InputChoice& input, YamlText& yaml) {
  const Table& var = input.genes.var;
  const std::string symbols = inspect::symbol_column(var);
  if (!input.var_names.empty()) {
    yaml.line(2, "var_names: " + in_quotes(input.var_names),
              "the var column with the gene symbols");
  } else if (inspect::kind_of_index(var) == inspect::NameKind::ensembl_ids && !symbols.empty()) {
    yaml.line(2, "# var_names: " + in_quotes(symbols), "would name the genes by symbol, not by id");
  }
  if (!input.join_on.empty()) {
    yaml.line(2, "join_on: " + in_quotes(input.join_on),
              "the files share more genes by id than by name");
  }
  if (input.outer_join) {
    yaml.line(2, "join: outer",
              fmt::format("keeps every gene, since only {} are in all files",
                          with_commas(static_cast<int64_t>(input.shared_genes))));
  }
}

}  // namespace

std::string compose(const std::vector<FileFacts>& files, const ReadOptions& read,
                    const std::vector<std::string>& left_out, const std::optional<Sheet>& sheet,
                    const fs::path& config) {
  const InputChoice input = choose_input(files);
  const Thresholds thresholds = choose_thresholds(input);
  auto inputs = mapped(files, &FileFacts::path);
  const bool is_by_sheet = sheet && !sheet->pattern.empty();
  if (!is_by_sheet) check_names(inputs);
  const std::string samples = is_by_sheet ? sheet->id : free_shard_key(input);
  const ConfigPaths paths(inputs, config);

  YamlText yaml;
  yaml.comment(
      0, fmt::format("Made by `scpipe init` for {} and {} in {}.", plural(input.cells, "cell"),
                     plural(std::ssize(input.genes.var.index), "gene"),
                     plural(std::ssize(files), "file")));
  yaml.comment(0, "`scpipe run` runs it, and `scpipe stages NAME` explains a stage's options.");
  yaml.line(0, "input:");
  if (is_by_sheet) {
    yaml.line(2, "samples:", "the sheet's columns go to obs");
    yaml.line(4, "table: " + in_quotes(paths.spelled(sheet->table)));
    yaml.line(4, "id: " + in_quotes(sheet->id));
    const bool is_bare = !sheet->pattern.has_parent_path();
    yaml.line(
        4, "path: " + in_quotes(is_bare ? sheet->pattern.string() : paths.spelled(sheet->pattern)));
  } else {
    yaml.line(2, "paths:");
    for (const std::string& path : paths.inputs()) yaml.line(4, "- " + in_quotes(path));
  }
  for (const std::string& remark : left_out) yaml.comment(4, remark);
  yaml.line(2, "matrix: " + quoted_list(input.matrix), matrix_remark(input));
  if (input.skips_steps && input.kind == Look::logged)
    yaml.line(2, "values: logged",
              "as they are, without the later stages of the run that wrote them");
  if (!read.genome.empty()) yaml.line(2, "genome: " + in_quotes(read.genome));
  if (!read.modality.empty()) yaml.line(2, "modality: " + in_quotes(read.modality));
  if (read.cells != Side::unknown)
    yaml.line(2, fmt::format("cells: {}", kSideNames.at(static_cast<size_t>(read.cells))));
  if (const fs::path table = gene_table_of(files); !table.empty()) {
    yaml.line(2, "genes: " + in_quotes(paths.spelled(table)), "the gene table");
  }
  write_genes(input, yaml);
  if (!is_by_sheet && (files.size() > 1 || sheet)) {
    yaml.line(2, "shard_key: " + in_quotes(samples),
              "a new obs column that names each cell's file");
  }
  yaml.gap();
  yaml.line(0, "output:", "beside this file");
  yaml.line(2, "path: " + in_quotes(paths.output()));
  yaml.line(2, "report: " + in_quotes(paths.report()),
            "shows what each filter did; look at it before trusting them");
  if (input.kind != Look::scaled)
    yaml.line(2, "x: unscaled", "X stays logged and sparse; `final` is scaled and dense");
  if (input.has_counts()) yaml.line(2, "keep_counts: true", "in layers[\"counts\"]");
  yaml.gap();
  yaml.line(0, "stages:");
  if (sheet && !is_by_sheet) {
    yaml.line(2,
              fmt::format("- annotate_obs: {{table: {}, key: {}, table_key: {}}}",
                          in_quotes(paths.spelled(sheet->table)), in_quotes(samples),
                          in_quotes(sheet->id)),
              "the sample sheet");
  }
  write_stages(input, thresholds, choose_batches(files, input, thresholds, samples), yaml);
  return yaml.text();
}

}  // namespace scpipe::init
