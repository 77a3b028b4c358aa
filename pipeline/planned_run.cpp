#include "pipeline/planned_run.hpp"

#include <malloc.h>

#include <algorithm>

#include "core/log.hpp"
#include "core/text.hpp"
#include "io/table_writer.hpp"
#include "pipeline/input/stored_results.hpp"
#include "pipeline/machine/resources.hpp"
#include "pipeline/methods/empty_droplets.hpp"
#include "pipeline/report/report.hpp"

namespace scpipe {
namespace {

int64_t time_written(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::last_write_time(path, ignored).time_since_epoch().count();
}

// Runs on other files, on other genes of them, or with edited tables, must not pass for one fit.
std::string fingerprint_of_input(const Input& input, const InputConfig& config,
                                 const std::vector<ConfiguredStage>& stages) {
  std::string text = fmt::format("{} {} {}", config.values, input.total_entries(),
                                 input.genes().keys.characters());
  for (const ShardInfo& shard : input.shards()) {
    text += fmt::format("{} {} {} {}", shard.path.string(), shard.fingerprint, shard.matrix_key,
                        time_written(shard.path));
  }
  if (config.samples) text += fmt::format(" {}", time_written(config.samples->table));
  for (const ConfiguredStage& stage : stages) {
    for (const std::filesystem::path& path : stage.stage->inputs())
      text += fmt::format(" {}", time_written(path));
  }
  return fingerprint_of(text);
}

std::optional<std::string> library_key(const InputConfig& config, const Input& input) {
  if (input.shards().size() < 2) return std::nullopt;
  if (config.samples) return config.samples->id;
  if (std::ranges::all_of(input.shards(), &ShardInfo::is_library)) return config.shard_key;
  return std::nullopt;
}

}  // namespace

void PlannedRun::read_config(const std::filesystem::path& file, const Overrides& overrides,
                             const std::optional<std::string>& text) {
  config = load_config(file, overrides, find_stage_name, mistakes, text);
  // Wherever cells are called, the other stages see only those.
  std::stable_partition(config.stages.begin(), config.stages.end(), [](const StageConfig& stage) {
    const StageKind* kind = find_stage_kind(stage.name);
    return kind != nullptr && kind->make()->droplets() == Stage::Droplets::sifts;
  });
  stages = configure_stages(config.stages, mistakes);
  place_outputs();
}

void PlannedRun::place_outputs() {
  other_outputs.clear();
  for (const std::filesystem::path& path :
       {config.output.report, config.output.summary, config.output.obs}) {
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

bool PlannedRun::sifts() const {
  return !stages.empty() && stages[0].stage->droplets() == Stage::Droplets::sifts;
}

void PlannedRun::sift_droplets() {
  if (!sifts()) return;
  const int threads = config.input.read.threads;
  int64_t spare = host_memory_limit(config.resources, ranks);
  spare -= config.resources.host_memory.bytes ? resident_bytes() : config.resources.foreign_bytes;
  log::set_activity(stages[0].label);
  Selection cells = input->select(stages[0].stage->sift({*input, obs, ranks, threads, spare}));

  plan.reset();
  output.reset();
  passed.reset();
  input.reset();
  malloc_trim(0);  // the budget starts from what is resident
  const log::Muted muted;
  // Planning has chosen defaults that suit the droplets.
  std::vector<ConfiguredStage> fresh = configure_stages(config.stages, mistakes);
  std::swap(fresh[0], stages[0]);
  stages = std::move(fresh);
  place_outputs();
  open_input(threads, std::move(cells));
  make_plan(ranks.size());
}

void PlannedRun::plan_stages() {
  using Droplets = Stage::Droplets;
  const auto roles =
      mapped(stages, [](const ConfiguredStage& each) { return each.stage->droplets(); });
  const bool is_guarded = !contains(roles, Droplets::cuts_off) && !contains(roles, Droplets::sifts);
  const auto first = std::ranges::find(roles, Droplets::takes_for_cells);
  const auto after = std::find(roles.rbegin(), roles.rend(), Droplets::filters).base();
  DropletGuard guard;
  for (auto role = roles.begin(); role != roles.end(); ++role) {
    const ConfiguredStage& stage = stages[role - roles.begin()];
    plan->begin_stage(stage.kind, stage.label, stage.given, stage.options);
    if (*role == Droplets::sifts && role != roles.begin())
      plan->mistake("", "cells are called once; leave one of the two out");
    if (is_guarded && role == first) guard.plan_counting(*plan, *input);
    if (is_guarded && role == first && after <= first) guard.plan_verdict(*plan);
    if (stage.is_complete) stage.stage->plan(*plan);
    if (is_guarded && role + 1 == after && after > first) guard.plan_verdict(*plan);
  }
}

void PlannedRun::open_input(int threads, std::optional<Selection> selection) {
  config.input.read.scratch = config.resources.scratch;
  config.input.read.threads = threads;
  const bool is_final = selection || !sifts();
  input.emplace(config.input, ranks, is_final, std::move(selection));
  obs = input->take_obs();
  var = input->take_var();
  log::debug("input: {} values in {}", with_commas(input->total_entries()),
             plural(input->total_blocks(), "block"));
  if (const Source& chosen = input->sources().all[0];
      input->has_matrix() && !chosen.content.is_whole && input->sources().disagreement.empty()) {
    log::info("input: {}", chosen.example);
  }
  passed.emplace(config, *input, obs, var, ranks);

  input_files = input->files();
  input_files.push_back(config.file);
  for (const ConfiguredStage& stage : stages) {
    for (const std::filesystem::path& path : stage.stage->inputs()) input_files.push_back(path);
  }
  if (!config.output.path.empty()) output.emplace(config.output, *input);
}

void PlannedRun::make_plan(int launched) {
  const std::vector<std::string>& partial = input->genes().partial_columns;
  Forecast forecast{
      .obs = obs,
      .var = var,
      .results = stored_results(*input, obs, var, passed->uns()),
      .partial_var = {partial.begin(), partial.end()},
      .most_cells = input->total_cells(),
      .local_cells = divide_up<int64_t>(input->my_cells().size() * ranks.size(), launched),
      .most_genes = std::ssize(var.index),
      .likely_genes = std::ssize(var.index),
      .ranks = launched,
      .has_matrix = input->has_matrix(),
      .library_key = library_key(config.input, *input)};
  for (const Table::Entry& entry : obs.columns) forecast.input_columns.push_back(entry.column);
  for (const Table::Entry& entry : var.columns) forecast.input_columns.push_back(entry.column);
  plan.emplace(std::move(forecast), *input, fingerprint_of_input(*input, config.input, stages),
               advice_on, mistakes);
  passed->plan(*plan);
  plan_stages();
  if (output) output->plan(*plan);
  report_values = Report::plan(config.output, *plan);
  if (!config.output.obs.empty()) {
    plan->holds_for_each_cell<std::byte>(int64_t{sizeof(int64_t)} +
                                         input->cell_name_bytes() /
                                             std::max<int64_t>(input->my_cells().size(), 1));
    plan->works_in({.host = 2 * kTableWriterBytes});
  }
  for (const Result& result : plan->forecast.results.all()) {
    if (!result.fault.empty()) plan->hints.meaningless.push_back(result.key);
  }
}

std::vector<std::filesystem::path> PlannedRun::output_files() const {
  std::vector<std::filesystem::path> files;
  if (output) files = output->paths();
  files.insert(files.end(), other_outputs.begin(), other_outputs.end());
  return files;
}

int64_t PlannedRun::scratch_in_memory() const {
  if (!is_in_memory(config.resources.scratch)) return 0;
  // What a rank can't write into another's file waits in scratch.
  const bool holds_output = output && plan->forecast.ranks > 1;
  const int64_t held =
      holds_output && config.output.gzip ? output->likely_bytes(*plan) / 2 / ranks.size() : 0;
  return input->scratch_bytes() + held + (holds_output ? input->cell_name_bytes() : 0);
}

std::string PlannedRun::resolved_config() const {
  Config resolved = config;
  for (size_t i = 0; i < stages.size(); ++i) {
    resolved.stages[i].options = stages[i].options.resolved(stages[i].given);
  }
  return to_yaml(resolved);
}

}  // namespace scpipe
