#include "pipeline/engine/plan.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/config/yaml.hpp"
#include "pipeline/input/record.hpp"

namespace scpipe {
namespace {

class PrepareOnly final : public Step {
 public:
  explicit PrepareOnly(std::function<void(Analysis&)> work) : work_(std::move(work)) {}

  std::vector<View> prepare(Analysis& analysis) override {
    work_(analysis);
    return {};
  }

 private:
  std::function<void(Analysis&)> work_;
};

Memory larger(Memory a, Memory b) {
  return {std::max(a.host, b.host), std::max(a.device, b.device)};
}

bool any_visits(const PlannedPass& pass, Schedule::Visits what) {
  return std::any_of(pass.begin(), pass.end(),
                     [&](const PlannedStep& step) { return step.schedule.visits == what; });
}

std::string hint_at_qc(std::string_view column) {
  constexpr std::string_view kShare = "pct_counts_";
  if (column.starts_with(kShare) && !column.starts_with("pct_counts_in_top_")) {
    return fmt::format("it takes an earlier qc_metrics with '{}' in qc_vars; else ",
                       column.substr(kShare.size()));
  }
  const bool from_qc = column.starts_with("pct_") || column.find("_counts") != column.npos;
  return from_qc ? "if qc_metrics makes it, put that stage first; else " : "";
}

}  // namespace

void Forecast::set_obs(const std::string& name, Column column) {
  obs.set(name, std::move(column));
  results.forget("obs/" + name);
}

void Forecast::add_obs(const std::string& name, DType type) {
  set_obs(name, Column::numeric(Array::zeros(type, {0})));
}

void Forecast::add_var(const std::string& name, DType type) {
  var.set(name, Column::numeric(Array::zeros(type, {0})));
  partial_var.erase(name);
}

bool Forecast::is_made(const std::shared_ptr<const Column>& column) const {
  return std::find(input_columns.begin(), input_columns.end(), column) == input_columns.end();
}

bool reads_matrix(const PlannedPass& pass) {
  return any_visits(pass, Schedule::Visits::matrix);
}

Plan::Plan(Forecast start, const Input& input, std::string fingerprint, Mistakes& mistakes)
    : forecast(std::move(start)),
      values(*this, input),
      mistakes_(mistakes),
      fingerprint_(std::move(fingerprint)) {}

void Plan::describe(std::string sentence) {
  hints.methods.push_back(std::move(sentence));
}

void Plan::begin_stage(std::string kind, std::string label, const ConfigNode& node) {
  kind_ = std::move(kind);
  labels_.push_back(std::move(label));
  node_ = &node;
  from_last_stage_ = std::exchange(for_next_stage_, {});
  fingerprint_ = fingerprint_of(fingerprint_ + kind_ + emit_yaml(node));
  sources_.clear();
}

void Plan::begin_output(const ConfigNode& node) {
  labels_.emplace_back("output");
  node_ = &node;
  is_at_output_ = true;
}

void Plan::reads(std::string_view option, const std::string& key, bool is_named) {
  depends_on(key);
  const Result* result = forecast.results.find(key);
  if (result == nullptr) return;
  if (!result->fault.empty())
    return mistake(option, fmt::format("'{}' {}", result->name(), result->fault));
  // A corrected embedding is always named, so that doesn't ask for an outdated one.
  if (result->outdated.empty() || (is_named && result->corrects.empty())) return;
  const std::string other_way =
      is_named ? "" : fmt::format(", or name it with {} if you mean that one", option);
  mistake(option,
          fmt::format("'{}' is outdated, since {} after {} made it; run {} again first{}",
                      result->name(), result->outdated, result->stage, result->stage, other_way));
}

void Plan::makes(const std::string& key, const std::string& corrects) {
  forecast.results.add({.key = key,
                        .stage = kind_,
                        .fingerprint = fingerprint_,
                        .sources = sources_,
                        .corrects = corrects});
}

void Plan::add(std::unique_ptr<Step> step, Schedule schedule) {
  if (schedule.visits == Schedule::Visits::matrix && !forecast.has_matrix) {
    mistake("", "it needs a matrix, and the input has none");
  }
  steps_.push_back({std::move(step), schedule, labels_.size() - 1});
}

void Plan::then(std::function<void(Analysis&)> prepare) {
  add(std::make_unique<PrepareOnly>(std::move(prepare)), {});
}

void Plan::before_the_run(std::function<void(Analysis&)> start) {
  early_steps_.push_back({std::make_unique<PrepareOnly>(std::move(start)), {}, labels_.size() - 1});
}

void Plan::changes_shape() {
  shape_final_ = steps_.size();
}

void Plan::changes_values() {
  values_final_ = steps_.size();
  if (!values.is_scaled_here()) unscaled_final_ = steps_.size();
}

void Plan::add_when_final(std::optional<Values> which, std::unique_ptr<Step> step,
                          Schedule schedule) {
  size_t place = shape_final_;
  if (which == Values::unscaled) place = std::max(place, unscaled_final_);
  if (which == Values::final) place = std::max(place, values_final_);
  add(std::move(step), schedule);
  std::rotate(steps_.begin() + static_cast<ptrdiff_t>(place), steps_.end() - 1, steps_.end());
}

void Plan::writes_uns(const std::string& key) {
  if (key == kRecordKey) {
    return mistake("key_added", "uns's 'scpipe' holds the run's record; choose another key_added");
  }
  const std::string earlier = std::exchange(kind_behind_uns_[key], kind_);
  if (earlier.empty() || earlier == kind_) return;
  log::warn("{}: it replaces what {} wrote to uns's '{}'; to keep both, change a key_added",
            labels_.back(), earlier, key);
}

void Plan::works_in(Memory least) {
  workspace_ = larger(workspace_, least);
}

void Plan::works_on_gpu_in(Memory least) {
  gpu_workspace_ = larger(gpu_workspace_, least);
}

Memory Plan::workspace(bool has_device) const {
  return has_device ? larger(workspace_, gpu_workspace_)
                    : Memory{workspace_.host + workspace_.device, 0};
}

bool Plan::iterates() const {
  return std::any_of(steps_.begin(), steps_.end(),
                     [](const PlannedStep& step) { return step.schedule.iterates; });
}

void Plan::mistake(std::string_view option, const std::string& message) {
  mistakes_.add(node_->place_of(option), labels_.back() + ": " + message);
}

void Plan::warn(std::string_view option, const std::string& message) const {
  log::warn("{}: {}: {}", node_->place_of(option), labels_.back(), message);
}

std::shared_ptr<const Column> Plan::need_column(const Table& table, const char* table_name,
                                                std::string_view option, const std::string& name) {
  std::shared_ptr<const Column> column = table.find(name);
  if (!column) {
    mistake(option, fmt::format("{} has no column '{}' at this point; {}{}", table_name, name,
                                hint_at_qc(name), suggest(name, table.names())));
  }
  return column;
}

std::shared_ptr<const Column> Plan::need_obs(std::string_view option, const std::string& name) {
  reads(option, "obs/" + name, true);
  return need_column(forecast.obs, "obs", option, name);
}

std::shared_ptr<const Column> Plan::need_var(std::string_view option, const std::string& name) {
  return need_column(forecast.var, "var", option, name);
}

bool Plan::need_obsp(std::string_view option, const std::string& name) {
  const auto found = forecast.obsp_is_made.find(name);
  if (found == forecast.obsp_is_made.end()) {
    std::vector<std::string> keys;
    keys.reserve(forecast.obsp_is_made.size());
    for (const auto& entry : forecast.obsp_is_made) keys.push_back(entry.first);
    mistake(option, fmt::format("obsp has no '{}' at this point; {}", name,
                                keys.empty() ? "put neighbors first" : suggest(name, keys)));
    return false;
  }
  if (!found->second) needed_obsp_.insert(name);
  return true;
}

std::vector<PlannedPass> Plan::take_passes() {
  std::vector<PlannedPass> passes;
  bool open = false;
  passes.push_back(std::move(early_steps_));
  for (PlannedStep& step : steps_) {
    // Filters on obs that come before any reading go first, so that their cells are never read.
    const bool follows_filter = open && step.schedule.visits == Schedule::Visits::matrix &&
                                !reads_matrix(passes.back()) &&
                                any_visits(passes.back(), Schedule::Visits::cells);
    if (!open || step.schedule.starts_pass || follows_filter) passes.emplace_back();
    open = !step.schedule.ends_pass;
    passes.back().push_back(std::move(step));
  }
  steps_.clear();
  forecast = {.results = std::move(forecast.results)};  // it shares the input's columns
  return passes;
}

}  // namespace scpipe
