#include "pipeline/report/metric_choice.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/report/lookup.hpp"

namespace scpipe::report {
namespace {

constexpr size_t kMostMetrics = 9;
constexpr std::string_view kLogged = "log1p_";

class Chooser {
 public:
  explicit Chooser(const Table& obs) : obs_(obs) {
    // qc_metrics can be told to call the genes and the counts something else.
    std::string detected = "n_genes_by_counts";
    for (const std::string& name : obs.names()) {
      if (!obs.find(detected) && name.starts_with("n_") && name.find("_by_") != std::string::npos)
        detected = name;
    }
    const std::string counts = detected.substr(detected.find("_by_") + 4);
    add_first_of("genes", {detected, "n_genes", "nFeature_RNA"});
    totals_ = add_first_of("counts", {"total_" + counts, "n_counts", "nCount_RNA"});
    add_first_of("doublet_score", {"doublet_score"});
    percent_ = "pct_" + counts + "_";
  }

  void add_bound(const ReportHints::Bound& bound) {
    const auto [metric, logged] = plot_for(bound.column);
    if (metric == nullptr) return;
    const double value = logged ? std::expm1(bound.value) : bound.value;
    if (std::isfinite(value)) metric->thresholds.push_back({value, bound.is_upper, true});
  }

  // `by` is empty for a limit on all cells.
  void add_limit(const std::string& column, const std::string& by, const std::string& group,
                 double limit, bool is_upper) {
    const auto [metric, logged] = plot_for(column);
    const double value = logged ? std::expm1(limit) : limit;
    if (metric == nullptr || !std::isfinite(limit) || !std::isfinite(value)) return;
    if (by.empty()) {
      metric->thresholds.push_back({value, is_upper, false});
      return;
    }
    auto limits = std::ranges::find_if(metric->limits, [&](const auto& each) {
      return each.by == by && each.is_upper == is_upper;
    });
    if (limits == metric->limits.end()) limits = metric->limits.insert(limits, {by, is_upper});
    double& tightest = limits->of_group.try_emplace(group, value).first->second;
    tightest = is_upper ? std::min(tightest, value) : std::max(tightest, value);
  }

  std::vector<MetricSource> finish() {
    for (const std::string& name : obs_.names()) {
      if (name.starts_with(percent_) || name == "percent.mt") plot_for(name);
    }
    return std::move(metrics_);
  }

 private:
  const Column* measure(const std::string& name) const {
    const Column* column = numeric_column(obs_, name);
    return column != nullptr && !column->is_boolean() ? column : nullptr;
  }

  // The second name is a filter's own column for the same thing.
  const Column* add_first_of(const std::string& kind, const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      const Column* column = measure(name);
      if (column == nullptr) continue;
      MetricSource metric{name, kind, column, nullptr, column};
      if (names.size() > 1 && name == names[0]) {
        metric.stand_in = measure(names[1]);
        shown_on_[names[1]] = name;
      }
      metrics_.push_back(std::move(metric));
      return column;
    }
    return nullptr;
  }

  // The plot that shows a column, which is added if need be, and whether the column is its log1p.
  std::pair<MetricSource*, bool> plot_for(std::string name) {
    const bool logged = name.starts_with(kLogged) && measure(name.substr(kLogged.size()));
    if (logged) name.erase(0, kLogged.size());
    if (const auto other = shown_on_.find(name); other != shown_on_.end()) name = other->second;
    for (MetricSource& metric : metrics_) {
      if (metric.column == name) return {&metric, logged};
    }
    const Column* column = measure(name);
    if (column == nullptr || metrics_.size() == kMostMetrics) return {};
    const bool is_percent = name.starts_with(percent_) || name == "percent.mt";
    metrics_.push_back({name, is_percent ? "percent" : "other", column, nullptr, totals_});
    return {&metrics_.back(), logged};
  }

  const Table& obs_;
  const Column* totals_ = nullptr;
  std::string percent_;
  std::map<std::string, std::string> shown_on_;
  std::vector<MetricSource> metrics_;
};

void add_outlier_limits(const Mapping& uns, const std::string& key, Chooser& chooser) {
  const auto* table = find_as<Table>(uns, {key, "thresholds"});
  if (table == nullptr) return;
  const std::string by = text_at(uns, {key, "params", "by"});
  const auto groups = table->find("group");
  const auto columns = table->find("column");
  for (const bool is_upper : {false, true}) {
    const Column* limits = numeric_column(*table, is_upper ? "upper" : "lower");
    for (size_t row = 0; groups && columns && limits != nullptr && row < limits->size(); ++row) {
      chooser.add_limit(columns->to_text(row), by, groups->to_text(row), number_in(*limits, row),
                        is_upper);
    }
  }
}

void add_doublet_limits(const Mapping& uns, Chooser& chooser) {
  const auto add = [&](const Mapping& from, ElementPath path, const std::string& by,
                       const std::string& batch) {
    const std::vector<double> limit = numbers_at(from, path);
    if (limit.size() == 1) chooser.add_limit("doublet_score", by, batch, limit[0], true);
  };
  add(uns, {"scrublet", "threshold"}, "", "");
  const auto* batches = find_as<Mapping>(uns, {"scrublet", "batches"});
  const std::string by = text_at(uns, {"scrublet", "batched_by"});
  if (batches == nullptr || by.empty()) return;
  for (const auto& [batch, element] : batches->entries) {
    if (const auto* fields = element.get<Mapping>()) add(*fields, {"threshold"}, by, batch);
  }
}

}  // namespace

std::vector<MetricSource> choose_metrics(const ReportHints& hints, const Table& obs,
                                         const Mapping& uns) {
  Chooser chooser(obs);
  for (const ReportHints::Bound& bound : hints.bounds) chooser.add_bound(bound);
  for (const std::string& key : hints.outlier_keys) add_outlier_limits(uns, key, chooser);
  add_doublet_limits(uns, chooser);
  return chooser.finish();
}

}  // namespace scpipe::report
