#include "pipeline/preparation.hpp"

#include "core/log.hpp"
#include "core/log_output.hpp"
#include "core/text.hpp"

namespace scpipe {

void Preparation::read_config(const std::filesystem::path& file, const Overrides& overrides) {
  config = load_config(file, overrides, mistakes);
  stages = configure_stages(config.stages, mistakes);
  for (const std::filesystem::path& path : {config.output.report, config.output.summary}) {
    if (!path.empty()) other_outputs.push_back(path);
  }
  for (const ConfiguredStage& stage : stages) {
    for (const Option& option : stage.options.all()) {
      if (!option.is_output) continue;
      std::filesystem::path& path = *std::get<std::filesystem::path*>(option.target);
      if (path.empty()) continue;
      path = config.output.placed(path, stage.given.place_of(option.name));
      other_outputs.push_back(path);
    }
  }
  log::keep_file_apart_from(config.output.path);
  for (const std::filesystem::path& path : other_outputs) log::keep_file_apart_from(path);
}

void Preparation::open_input(int threads) {
  config.input.read.scratch = config.resources.scratch;
  config.input.read.threads = threads;
  input.emplace(config.input, ranks);
  obs = input->take_obs();
  var = input->take_var();
  log::debug("input: {} values in {}", with_commas(input->total_entries()),
             plural(input->total_blocks(), "block"));
  lineage = Lineage::of(*input, ranks);
  carry.emplace(config, *input, lineage, obs, var, ranks);

  input_files = input->files();
  input_files.push_back(config.file);
  for (const ConfiguredStage& stage : stages) {
    for (const std::filesystem::path& path : stage.stage->inputs()) input_files.push_back(path);
  }
  if (!config.output.path.empty()) output.emplace(config.output, *input, lineage);
}

void Preparation::make_plan(int launched) {
  const bool is_inherited = lineage.state != Lineage::State::counts;
  Forecast forecast{
      .obs = obs,
      .var = var,
      .most_cells = input->total_cells(),
      .local_cells = divide_up<int64_t>(input->my_cells().size() * ranks.size(), launched),
      .most_genes = std::ssize(var.index),
      .likely_genes = std::ssize(var.index),
      .ranks = launched,
      .has_matrix = input->has_matrix(),
      .counts_are_gone = is_inherited ? why_counts_are_gone(*input) : "",
      .values_are_inherited = is_inherited};
  Mapping record;
  lineage.record(record);
  forecast.uns.set(kRecordKey, {std::move(record)});
  for (const Table::Entry& entry : obs.columns) forecast.input_columns.push_back(entry.column);
  for (const Table::Entry& entry : var.columns) forecast.input_columns.push_back(entry.column);
  plan.emplace(std::move(forecast), mistakes);
  carry->plan(*plan);
  for (const ConfiguredStage& stage : stages) {
    plan->begin_stage(stage.kind, stage.label, stage.given);
    if (stage.is_complete) stage.stage->plan(*plan);
  }
  if (output) output->plan(*plan);
}

std::vector<std::filesystem::path> Preparation::output_files() const {
  std::vector<std::filesystem::path> files;
  if (output) files = output->paths();
  files.insert(files.end(), other_outputs.begin(), other_outputs.end());
  return files;
}

bool Preparation::counts_in_layer() const {
  return lineage.state != Lineage::State::counts && plan->needs_counts();
}

std::string Preparation::resolved_config() const {
  Config resolved = config;
  for (size_t i = 0; i < stages.size(); ++i) {
    resolved.stages[i].options = stages[i].options.resolved(stages[i].given);
  }
  return to_yaml(resolved);
}

}  // namespace scpipe
