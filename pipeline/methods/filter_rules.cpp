#include "pipeline/methods/filter_rules.hpp"

#include <fmt/ranges.h>

#include "core/error.hpp"
#include "core/log.hpp"

namespace scpipe {

void FilterRules::declare(Options& options) {
  options.add("min_counts", total_.least, "The least total");
  options.add("max_counts", total_.most, "The greatest total");
  options.add("min_" + others(), detected_.least, "The fewest " + others() + " above zero")
      .at_least(0);
  options.add("max_" + others(), detected_.most, "The most " + others() + " above zero")
      .at_least(0);
  options.add(
      "where", where_,
      fmt::format("Conditions on {} that must all hold", axis_ == Axis::cells ? "obs" : "var"));
  options.add("keep_missing", keep_missing_, "Whether a missing value passes those conditions");
}

void FilterRules::check(const ConfigNode& node, Mistakes& mistakes) {
  place_ = node.place;
  const ConfigNode* where = node.find("where");
  for (size_t i = 0; i < where_.size(); ++i) {
    try {
      conditions_.emplace_back(where_[i]);
    } catch (const UserError& error) {
      mistakes.add(i < where->children.size() ? where->children[i].place : where->place,
                   fmt::format("filter_{}: {}", own(), error.what()));
    }
  }
  if (node.children.empty()) {
    mistakes.add(node.place,
                 fmt::format("filter_{} needs a bound such as min_{}, or where", own(), others()));
  }
  for (const auto& [bounds, name] :
       {std::pair{total_, std::string("counts")}, {detected_, others()}}) {
    if (bounds.least && bounds.most && *bounds.least > *bounds.most) {
      mistakes.add(
          node.place_of("min_" + name),
          fmt::format("filter_{0}: min_{1} ({2}) is above max_{1} ({3}), which leaves nothing",
                      own(), name, *bounds.least, *bounds.most));
    }
  }
}

void FilterRules::plan(Plan& plan) {
  const Genes genes = axis_ == Axis::cells ? Genes::all : Genes::present;
  if (reads_matrix()) reading_ = plan.values.to_measure("", genes, !total_.any());
  // normalize_total may yet bring raw's genes back.
  of_raw_genes_too_ = axis_ == Axis::genes && plan.values.counts_have_more_genes();
  if (of_raw_genes_too_) reading_.genes = Genes::of_cell;
  const auto add = axis_ == Axis::cells ? &Plan::makes_obs : &Plan::makes_var;
  const auto need = axis_ == Axis::cells ? &Plan::need_obs : &Plan::need_var;
  if (total_.any()) (plan.*add)("n_counts", DType::f64);
  if (detected_.any()) (plan.*add)(detected_name(), DType::i64);
  for (const Condition& condition : conditions_) {
    try {
      if (const auto column = (plan.*need)("where", condition.column())) condition.bind(column);
    } catch (const UserError& error) {
      plan.mistake("where", error.what());
    }
  }
  tell_of(plan);
}

bool FilterRules::cuts_by_depth() const {
  constexpr std::array kDepths{"total_counts", "n_genes_by_counts",  "n_counts",
                               "n_genes",      "log1p_total_counts", "log1p_n_genes_by_counts"};
  return total_.least || detected_.least ||
         std::ranges::any_of(conditions_, [&](const Condition& condition) {
           const auto threshold = condition.threshold();
           return threshold && !threshold->second && contains(kDepths, condition.column());
         });
}

void FilterRules::tell_of(Plan& plan) const {
  std::vector<std::string> rules;
  std::vector<ReportHints::Bound> thresholds;
  const auto add = [&](const Bounds& bounds, const std::string& column, const std::string& noun) {
    for (const bool is_upper : {false, true}) {
      const std::optional<double>& bound = is_upper ? bounds.most : bounds.least;
      if (!bound) continue;
      rules.push_back(fmt::format("at {} {} {}", is_upper ? "most" : "least", *bound, noun));
      thresholds.push_back({column, *bound, is_upper});
    }
  };
  add(total_, "n_counts", "counts");
  add(detected_, detected_name(), axis_ == Axis::cells ? "detected genes" : "expressing cells");
  for (const Condition& condition : conditions_) {
    rules.push_back(condition.text());
    if (const auto threshold = condition.threshold()) {
      thresholds.push_back({condition.column(), threshold->first, threshold->second});
    }
  }
  if (rules.empty()) return;
  plan.describe(fmt::format("Only {} with {} were kept.", own(), fmt::join(rules, " and ")));
  if (axis_ == Axis::genes) return;
  std::vector<ReportHints::Bound>& all = plan.hints.bounds;
  all.insert(all.end(), thresholds.begin(), thresholds.end());
}

std::vector<View> FilterRules::views(const Analysis& analysis) const {
  const View view = axis_ == Axis::cells ? analysis.measured(reading_) : analysis.view_of(reading_);
  std::vector<View> all;
  if (total_.any()) all.push_back(view);
  if (detected_.any()) all.push_back(view.positive());
  return all;
}

std::vector<Condition::Test> FilterRules::tests(const Table& table) const {
  std::vector<Condition::Test> all;
  all.reserve(conditions_.size());
  for (const Condition& condition : conditions_) {
    const std::shared_ptr<const Column> column = table.find(condition.column());
    all.push_back(condition.bind(column));
    if (!keep_missing_) continue;
    all.back() = [test = all.back(), column](Range rows, std::span<uint8_t> keep) {
      const Mask before(keep.begin(), keep.end());
      test(rows, keep);
      for (int64_t row = 0; row < rows.size(); ++row) {
        if (column->is_missing(rows.begin + row)) keep[row] = before[row];
      }
    };
  }
  return all;
}

void FilterRules::fail_as_empty(int64_t before) const {
  throw UserError("{}: filter_{} leaves 0 of {} {}; loosen its bounds or conditions", place_, own(),
                  with_commas(before), own());
}

}  // namespace scpipe
