#include <fmt/ranges.h>

#include <cmath>
#include <limits>

#include "core/log.hpp"
#include "pipeline/engine/stage.hpp"
#include "pipeline/methods/groups.hpp"
#include "pipeline/methods/order_statistics.hpp"

namespace scpipe {
namespace outliers {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

constexpr const char* kNmadsSchema = R"({
  "type": "object",
  "minProperties": 1,
  "additionalProperties": {
    "type": ["number", "object"],
    "exclusiveMinimum": 0,
    "minProperties": 1,
    "propertyNames": {"enum": ["above", "below", "floor"]},
    "additionalProperties": {"type": "number", "exclusiveMinimum": 0}}})";

// How many MADs a column's values may lie from their group's median.
struct Rule {
  std::string column;
  double below = kInfinity;
  double above = kInfinity;
  double floor = -kInfinity;  // of the upper limit
};

struct Settings {
  std::optional<std::string> by;
  std::vector<Rule> rules;
  std::string key_added = "outlier";
};

Rule parse_rule(const ConfigNode& entry, Mistakes& mistakes) {
  Rule rule{entry.key};
  Options options;
  if (entry.kind == ConfigNode::Kind::map && !entry.children.empty()) {
    options.add("below", rule.below, "").above(0);
    options.add("above", rule.above, "").above(0);
    options.add("floor", rule.floor, "").above(0);
    options.parse(entry, "flag_outliers.nmads." + entry.key, mistakes);
    if (entry.find("floor") != nullptr && entry.find("above") == nullptr) {
      mistakes.add(
          entry.place,
          "flag_outliers: floor is the least that the limit `above` can be; give that too");
    }
  } else {
    options.add(entry.key, rule.above, "a number of MADs").above(0).required();
    options.parse({.kind = ConfigNode::Kind::map, .children = {entry}}, "flag_outliers.nmads",
                  mistakes);
    rule.below = rule.above;
  }
  return rule;
}

std::vector<Rule> parse_rules(const ConfigNode& node, Mistakes& mistakes) {
  std::vector<Rule> rules;
  if (node.kind != ConfigNode::Kind::map || node.children.empty()) {
    mistakes.add(node.place,
                 "flag_outliers.nmads must map obs columns to numbers, as in "
                 "{log1p_total_counts: 5, pct_counts_mt: {above: 3}}");
    return rules;
  }
  for (const ConfigNode& entry : node.children) rules.push_back(parse_rule(entry, mistakes));
  return rules;
}

// A row for each rule and group that has cells.
class Thresholds {
 public:
  struct Row {
    double median = kNan;
    double mad = kNan;
    double lower = -kInfinity;
    double upper = kInfinity;
  };

  void add(const std::string& group, const std::string& column, const Row& row) {
    groups_.push_back(group);
    columns_.push_back(column);
    rows_.push_back(row);
  }

  Table to_table() const {
    Table table;
    for (size_t row = 0; row < rows_.size(); ++row) table.index.push_back(std::to_string(row));
    table.set("group", Column::of_text(groups_));
    table.set("column", Column::of_text(columns_));
    const auto set = [&](const char* name, double Row::*field) {
      auto values = mapped(rows_, [&](const Row& row) { return row.*field; });
      table.set(name, Column::numeric(Array::of(values)));
    };
    set("median", &Row::median);
    set("mad", &Row::mad);
    set("lower", &Row::lower);
    set("upper", &Row::upper);
    return table;
  }

 private:
  Strings groups_, columns_;
  std::vector<Row> rows_;
};

class FlagOutliers final : public Stage {
 public:
  void declare(Options& options) override {
    options.add("by", settings_.by, "An obs column whose groups are judged apart");
    const auto parse = [this](const ConfigNode& node, Mistakes& mistakes) {
      settings_.rules = parse_rules(node, mistakes);
    };
    options
        .add_custom("nmads", {"map", parse, nullptr, kNmadsSchema},
                    "For each obs column, how many MADs from the median are too many: N, or "
                    "{above: N, below: N, floor: VALUE}")
        .required();
    options.add("key_added", settings_.key_added, "The boolean obs column, and the uns key");
  }

  void plan(Plan& plan) override {
    if (settings_.by) plan.need_samples("by", *settings_.by);
    for (const Rule& rule : settings_.rules) {
      const auto column = plan.need_obs("nmads", rule.column);
      if (column && (column->kind != Column::Kind::numeric || column->is_boolean())) {
        plan.mistake("nmads", fmt::format("obs's column '{}' doesn't hold numbers", rule.column));
      }
    }
    auto columns = mapped(settings_.rules, &Rule::column);
    plan.describe(
        fmt::format("Outliers in {} were flagged by their distance from the median{}, in median "
                    "absolute deviations.",
                    fmt::join(columns, ", "), settings_.by ? " of their " + *settings_.by : ""));
    plan.add([this](Analysis& analysis) { flag(analysis); }, {.ends_pass = true});
    plan.holds_for_each_cell<int32_t, double, Mask::value_type>();
    plan.makes({.kind = Product::Kind::outliers,
                .name = settings_.key_added,
                .like = column_of(DType::boolean),
                .uns = settings_.key_added,
                .params = {"by"}});
  }

 private:
  void flag(Analysis& analysis) {
    groups_ = settings_.by ? Groups::by(*analysis.obs.find(*settings_.by), analysis.ranks)
                           : Groups{{"all"}, std::vector<int32_t>(analysis.local_cells())};
    sizes_ = groups_.sizes(*analysis.view.cells(), analysis.ranks);
    if (sizes_.back() > 0) {
      log::warn("flag_outliers: {} cells have no '{}', and are not flagged",
                with_commas(sizes_.back()), *settings_.by);
    }
    Mask flags(analysis.local_cells());
    for (const Rule& rule : settings_.rules) apply(rule, analysis, flags);
    log::info("flag_outliers: {} cells are flagged",
              with_commas(analysis.ranks.sum(count_kept(flags))));

    analysis.obs.set(settings_.key_added, Column::numeric(Array::of(flags, DType::boolean)));
    groups_ = {};
    analysis.entry(settings_.key_added).set("thresholds", {thresholds_.to_table()});
  }

  void apply(const Rule& rule, Analysis& analysis, Mask& flags) {
    const Column& column = *analysis.obs.find(rule.column);
    const Mask& kept = *analysis.view.cells();
    const std::vector<int32_t>& group_of = groups_.of_cell;
    std::vector<double> values(kept.size());
    const auto read_values = [&] {
      for (size_t cell = 0; cell < values.size(); ++cell) {
        values[cell] =
            kept[cell] == 0 || column.is_missing(cell) ? kNan : column.values.number(cell);
      }
    };

    read_values();
    const auto medians = group_medians(values, group_of, groups_.count(), analysis.ranks);
    for (size_t cell = 0; cell < values.size(); ++cell) {
      values[cell] = std::abs(values[cell] - medians[group_of[cell]]);
    }
    const auto mads = group_medians(values, group_of, groups_.count(), analysis.ranks);
    const std::vector<Thresholds::Row> limits = limits_of(rule, medians, mads);

    read_values();
    for (size_t cell = 0; cell < values.size(); ++cell) {
      const Thresholds::Row& limit = limits[group_of[cell]];
      if (values[cell] < limit.lower || values[cell] > limit.upper) flags[cell] = 1;
    }
  }

  // For each group. One without a spread has no limits, or else any other value would be flagged.
  std::vector<Thresholds::Row> limits_of(const Rule& rule, const std::vector<double>& medians,
                                         const std::vector<double>& mads) {
    std::vector<Thresholds::Row> limits(groups_.count());
    std::vector<std::string> without_spread;
    for (size_t group = 0; group < groups_.names.size(); ++group) {
      if (sizes_[group] == 0) continue;
      Thresholds::Row& limit = limits[group] = {medians[group], mads[group]};
      if (limit.mad > 0) {
        limit.lower = limit.median - rule.below * limit.mad;
        limit.upper = std::max(limit.median + rule.above * limit.mad, rule.floor);
      } else if (limit.mad == 0 && std::isfinite(rule.floor)) {
        limit.upper = std::max(limit.median, rule.floor);
      } else {
        without_spread.push_back(groups_.names[group]);
      }
      thresholds_.add(groups_.names[group], rule.column, limit);
    }
    if (!without_spread.empty()) {
      log::warn("flag_outliers: '{}' flags nothing{}, since its MAD is 0 or it has no values",
                rule.column, in_groups(without_spread));
    }
    return limits;
  }

  std::string in_groups(std::span<const std::string> names) const {
    if (!settings_.by) return "";
    return fmt::format(" in {} {}", *settings_.by, some_of(names, 8, "'"));
  }

  Settings settings_;
  Groups groups_;
  std::vector<int64_t> sizes_;
  Thresholds thresholds_;
};

}  // namespace
}  // namespace outliers

std::unique_ptr<Stage> make_flag_outliers() {
  return std::make_unique<outliers::FlagOutliers>();
}

}  // namespace scpipe
