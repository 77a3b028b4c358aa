#include "pipeline/engine/plan.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "core/error.hpp"
#include "core/log.hpp"
#include "pipeline/config/yaml.hpp"
#include "pipeline/input/record.hpp"

namespace scpipe {
namespace {

struct WithoutVisits final : Step {
  using Work = std::function<void(Analysis&)>;
  WithoutVisits(Work first, Work last) : at_start(std::move(first)), at_end(std::move(last)) {}

  std::vector<View> prepare(Analysis& analysis) override {
    if (at_start) at_start(analysis);
    return {};
  }
  void finish(Analysis& analysis) override {
    if (at_end) at_end(analysis);
  }

  Work at_start, at_end;
};

bool any_visits(const PlannedPass& pass, Schedule::Visits what) {
  return std::ranges::any_of(pass,
                             [&](const PlannedStep& step) { return step.schedule.visits == what; });
}

// An option's present value, as uns holds it.
struct AsElement {
  Element operator()(const std::string* text) const { return Element::text(*text); }
  template <typename T>
  Element operator()(std::optional<T>* value) const {
    return *value ? (*this)(static_cast<const T*>(&**value)) : Element();
  }
  Element operator()(const bool* truth) const { return Element::scalar(*truth); }
  Element operator()(const int64_t* number) const { return Element::scalar(*number); }
  Element operator()(const double* number) const { return Element::scalar(*number); }
  Element operator()(std::vector<std::string>* texts) const { return Element::texts(*texts); }
  template <typename Number>
  Element operator()(std::vector<Number>* numbers) const {
    return {Array::of(*numbers)};
  }
  Element operator()(std::filesystem::path* path) const { return Element::text(path->string()); }
  Element operator()(const Option::Custom& /*option*/) const {
    throw std::logic_error("a param for a custom option needs its value");
  }
};

}  // namespace

bool Forecast::is_made(const std::shared_ptr<const Column>& column) const {
  return !contains(input_columns, column);
}

bool reads_matrix(const PlannedPass& pass) {
  return any_visits(pass, Schedule::Visits::matrix);
}

Plan::Plan(Forecast start, const Input& of, std::string fingerprint, Advice advice,
           Mistakes& mistakes)
    : forecast(std::move(start)),
      input(of),
      values(*this, of),
      advice_(std::move(advice)),
      mistakes_(mistakes),
      fingerprint_(std::move(fingerprint)) {}

void Plan::describe(std::string sentence) {
  hints.methods.push_back(std::move(sentence));
}

void Plan::begin_stage(std::string kind, std::string label, const ConfigNode& node,
                       const Options& options) {
  kind_ = std::move(kind);
  labels_.push_back(std::move(label));
  node_ = &node;
  options_ = &options;
  products_.emplace_back();
  fingerprint_ = fingerprint_of(fingerprint_ + kind_ + emit_yaml(node));
  sources_.clear();
}

void Plan::begin_output(const ConfigNode& node) {
  labels_.emplace_back("output");
  products_.emplace_back();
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

void Plan::makes(Product product) {
  using Kind = Product::Kind;
  const Kind kind = product.kind;
  const std::string& name = product.name;
  if (kind <= Kind::outliers) {
    forecast.obs.set(name, product.like);
    forecast.results.forget(product.key());
    const DType type = kind == Kind::clusters ? DType::i32 : product.like.values.type;
    bytes_per_cell_ += static_cast<int64_t>(size_of(type)) + (product.like.nullable ? 1 : 0);
  } else if (kind <= Kind::gene_choice) {
    forecast.var.set(name, product.like);
    forecast.partial_var.erase(name);
  } else if (kind <= Kind::measurements) {
    constexpr int64_t kUsualWidth = 50;
    forecast.obsm_widths[name] = product.width;
    holds_for_each_cell<float>(product.width.value_or(kUsualWidth));
    if (kind == Kind::embedding) hints.embeddings.push_back(name);
  } else if (kind == Kind::graph) {
    forecast.obsp_is_made[name] = true;
    holds_for_each_cell<int64_t>();
    holds_for_each_cell<int32_t, float>(product.width.value_or(0));
  }
  if (kind == Kind::clusters) hints.clusterings.push_back(name);
  if (kind == Kind::outliers) hints.outlier_keys.push_back(product.uns);
  if (kind == Kind::markers) hints.marker_keys.push_back(product.uns);

  if (!product.fault.empty()) {
    forecast.results.adopt({.key = product.key(), .stage = kind_, .fault = product.fault});
  } else if (kind == Kind::clusters || kind == Kind::gene_choice || kind == Kind::embedding ||
             kind == Kind::measurements || kind == Kind::graph) {
    forecast.results.add({.key = product.key(),
                          .stage = kind_,
                          .fingerprint = product.fit.empty() ? fingerprint_ : product.fit,
                          .sources = sources_,
                          .corrects = product.corrects});
  }
  if (!product.uns.empty()) add_entry(product);
  products_.back().push_back(std::move(product));
}

void Plan::add_entry(Product& product) {
  const std::string& key = product.uns;
  if (key == kRecordKey) {
    return mistake("key_added", "uns's 'scpipe' holds the run's record; choose another key_added");
  }
  const std::string earlier = std::exchange(kind_behind_uns_[key], kind_);
  if (!earlier.empty() && earlier != kind_) {
    log::warn("{}: it replaces what {} wrote to uns's '{}'; to keep both, change a key_added",
              labels_.back(), earlier, key);
  }
  Mapping params;
  for (const auto& [name, value] : product.params) {
    params.set(name,
               value ? *value : std::visit(AsElement(), find_option(*options_, name)->target));
  }
  if (!product.params.empty()) product.entry.set("params", {std::move(params)});
  forecast.uns.set(key, {product.entry});
}

void Plan::add(std::unique_ptr<Step> step, Schedule schedule) {
  if (schedule.visits == Schedule::Visits::matrix && !forecast.has_matrix) {
    mistake("", "it needs a matrix, and the input has none");
  }
  const size_t stage = labels_.size() - 1;
  const bool is_first = steps_.empty() || steps_.back().stage != stage;
  steps_.push_back({std::move(step), schedule, stage, is_first});
}

void Plan::then(std::function<void(Analysis&)> prepare) {
  add(std::make_unique<WithoutVisits>(std::move(prepare), nullptr), {});
}

void Plan::add(std::function<void(Analysis&)> finish, Schedule schedule) {
  add(std::make_unique<WithoutVisits>(nullptr, std::move(finish)), schedule);
}

void Plan::before_the_run(std::function<void(Analysis&)> start) {
  early_steps_.push_back(
      {std::make_unique<WithoutVisits>(std::move(start), nullptr), {}, labels_.size() - 1});
}

void Plan::before_reading(const std::vector<std::string>& columns,
                          const std::function<void(Analysis&, bool)>& check) {
  const auto first = std::ranges::find_if(steps_, [](const PlannedStep& step) {
    return step.schedule.visits == Schedule::Visits::matrix || step.schedule.iterates;
  });
  if (first == steps_.end()) return;
  for (size_t stage = first->stage; stage < products_.size(); ++stage) {
    for (const Product& product : products_[stage]) {
      if (product.kind <= Product::Kind::outliers && contains(columns, product.name)) return;
    }
  }
  const auto place = static_cast<size_t>(first - steps_.begin());
  const auto run = [check, filters = shape_final_ > place](Analysis& analysis) {
    check(analysis, filters);
  };
  for (size_t* final : {&shape_final_, &unscaled_final_, &values_final_})
    *final += *final > place ? 1 : 0;
  steps_.insert(
      first,
      {std::make_unique<WithoutVisits>(nullptr, run), {.ends_pass = true}, labels_.size() - 1});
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

void Plan::works_in(Memory least) {
  workspace_ = workspace_.at_least(tables_ + least);
}

void Plan::works_on_gpu_in(Memory least) {
  gpu_workspace_ = gpu_workspace_.at_least(tables_ + least);
}

Memory Plan::workspace(bool has_device) const {
  return has_device ? workspace_.at_least(gpu_workspace_)
                    : Memory{workspace_.host + workspace_.device, 0};
}

bool Plan::iterates() const {
  return std::ranges::any_of(steps_,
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
                                advice_(name), suggest(name, table.names())));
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

std::shared_ptr<const Column> Plan::need_samples(std::string_view option, const std::string& name) {
  hints.sample_columns.push_back(name);
  return need_obs(option, name);
}

void Plan::need_obsp(const std::string& name) {
  if (!forecast.obsp_is_made.at(name)) needed_obsp_.insert(name);
}

void Plan::when_results_are_final(const std::function<void(Analysis&, const Product&)>& use) {
  const size_t own_stage = labels_.size() - 1;
  std::set<std::string> made_later;
  size_t later_stage = own_stage;
  for (size_t place = steps_.size(); place-- > 0;) {
    const size_t stage = steps_[place].stage;
    if (stage == own_stage) break;
    if (std::exchange(later_stage, stage) == stage) continue;
    for (const Product& product : products_[stage]) {
      const bool is_large =
          product.kind == Product::Kind::embedding || product.kind == Product::Kind::graph;
      if (!is_large || !made_later.insert(product.key()).second) continue;
      auto step = std::make_unique<WithoutVisits>(
          nullptr, [use, product](Analysis& analysis) { use(analysis, product); });
      steps_.insert(steps_.begin() + static_cast<ptrdiff_t>(place) + 1,
                    {std::move(step), {.ends_pass = steps_[place].schedule.ends_pass}, own_stage});
    }
  }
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
