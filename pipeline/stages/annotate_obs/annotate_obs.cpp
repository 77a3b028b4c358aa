#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/columns.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "core/wire.hpp"
#include "pipeline/config/scalars.hpp"
#include "pipeline/engine/stage.hpp"
#include "pipeline/methods/cluster_labels.hpp"
#include "pipeline/methods/groups.hpp"
#include "pipeline/stages/annotate_obs/matching.hpp"

namespace scpipe {
namespace annotate {
namespace {

// The columns are there from the start of the pass, so that a filter in it can use them. Which
// cells are left to need a row is known only at its end.
class Join final : public Step {
 public:
  // `clusters` is given if the key is a clustering: how many it found, or 0 if that isn't known.
  Join(const Settings& settings, const Lookup& lookup, std::unique_ptr<CellNaming>& names,
       std::optional<int64_t> clusters)
      : settings_(settings), lookup_(lookup), names_(names), clusters_(clusters) {}

  std::vector<View> prepare(Analysis& analysis) override {
    cells_ = analysis.view.cells();
    matcher_ = std::make_unique<Matcher>(settings_, lookup_, names_.get(), analysis);
    if (clusters_) require_these_clusters(analysis, *clusters_);
    // A column must be nullable on every rank or on none. Where a gap would be an error, only
    // dropped cells can have one, and any row will do for them.
    std::vector<int32_t> rows = matcher_->rows();
    if (settings_.unmatched == "error") std::replace(rows.begin(), rows.end(), -1, 0);
    const bool has_gaps = analysis.ranks.sum(std::count(rows.begin(), rows.end(), -1)) > 0;
    for (const Table::Entry& entry : lookup_.columns().columns) {
      Column column = pick_rows(*entry.column, rows);
      if (has_gaps && !column.nullable && pick_rows(*entry.column, std::vector{-1}).nullable) {
        column.nullable = true;
        column.missing.assign(rows.size(), 0);
      }
      replace_labels(analysis, "annotate_obs", entry.name, std::move(column));
    }
    return {};
  }

  void finish(Analysis& analysis) override {
    constexpr size_t kMostNamed = 5;
    int64_t unmatched = 0;
    std::set<std::string> first_keys;
    for (int64_t cell = 0; cell < std::ssize(*cells_); ++cell) {
      if (matcher_->rows()[cell] >= 0 || (*cells_)[cell] == 0) continue;
      ++unmatched;
      first_keys.insert(Lookup::shown(matcher_->key_of(cell)));
      if (first_keys.size() > kMostNamed) first_keys.erase(std::prev(first_keys.end()));
    }
    names_.reset();
    unmatched = analysis.ranks.sum(unmatched);
    if (unmatched == 0) return;

    std::vector<std::string> named(first_keys.begin(), first_keys.end());
    for (const std::string& key : all_gather_values(analysis.ranks, named)) first_keys.insert(key);
    named.assign(first_keys.begin(), first_keys.end());
    named.resize(std::min(named.size(), kMostNamed));
    const Strings& keys = lookup_.keys();
    size_t example = 0;
    while (keys[example].empty()) ++example;
    const std::string fault = fmt::format(
        "annotate_obs: {} has no row for the '{}' of {} cells, such as '{}'; its own are like '{}'",
        settings_.table.string(), fmt::join(settings_.key, "' and '"), with_commas(unmatched),
        fmt::join(named, "', '"), Lookup::shown(keys[example]));
    if (unmatched == analysis.ranks.sum(count_kept(*cells_)) && contains(settings_.key, kIndexKey))
      throw UserError("{}. No cell matches, so name them alike, or choose another table_key",
                      fault);
    if (settings_.unmatched == "error") {
      throw UserError("{}. Add the rows, filter those cells out first, or set unmatched: missing",
                      fault);
    }
    log::warn("{}. Their values are missing", fault);
  }

 private:
  // Cluster numbers mean nothing outside their clustering, and a table with more is of another.
  // Filters may have removed some of this one's.
  void require_these_clusters(Analysis& analysis, int64_t found) const {
    if (const auto made = analysis.cluster_counts.find(settings_.key[0]);
        made != analysis.cluster_counts.end())
      found = made->second;
    const std::vector<std::string> names =
        Groups::by(*analysis.obs.find(settings_.key[0]), analysis.ranks).names;
    found = std::max(found, std::ssize(names));
    int64_t end = found;
    for (const std::string& name : names) end = std::max(end, parse_integer(name).value_or(0) + 1);
    for (const std::string& key : lookup_.keys().to_vector()) {
      if (parse_integer(key).value_or(0) < end) continue;
      throw UserError(
          "annotate_obs: {} names the cluster {}, but '{}' has only {}, so the table seems to be "
          "of another clustering; name these clusters anew, or remove its extra rows",
          settings_.table.string(), key, settings_.key[0], plural(found, "cluster"));
    }
  }

  const Settings& settings_;
  const Lookup& lookup_;
  std::unique_ptr<CellNaming>& names_;
  std::optional<int64_t> clusters_;
  std::shared_ptr<const Mask> cells_;
  std::unique_ptr<Matcher> matcher_;
};

class AnnotateObs final : public Stage {
 public:
  void declare(Options& options) override {
    options.add("table", settings_.table, "A CSV, TSV or parquet file, or an earlier output")
        .required();
    options.add("key", settings_.key, "The obs columns to join by; _index is the cells' names")
        .required();
    options.add("table_key", settings_.table_key, "The table's names for those columns")
        .by_default("the same; for _index, the table's index or first column");
    options.add("columns", settings_.columns, "The table's columns to add")
        .by_default("all; of an earlier output, those that obs lacks");
    options.add("prefix", settings_.prefix, "Goes before the added columns' names");
    options
        .add("unmatched", settings_.unmatched,
             "What a remaining cell without a row leads to; missing gives it missing values, with "
             "a warning")
        .one_of({"error", "missing"});
  }

  std::vector<std::filesystem::path> inputs() const override { return {settings_.table}; }

  void check(const ConfigNode& node, Mistakes& mistakes) override {
    if (!settings_.table_key.empty() && settings_.table_key.size() != settings_.key.size())
      mistakes.add(node.place_of("table_key"),
                   "annotate_obs: table_key needs a name for each of key");
  }

  void plan(Plan& plan) override {
    bool waits = false;
    if (settings_.key.empty()) return plan.mistake("key", "key needs a column");
    if (!settings_.table_key.empty() && settings_.table_key.size() != settings_.key.size()) return;
    for (const std::string& name : settings_.key) {
      if (name == kIndexKey) continue;
      const auto key = plan.need_obs("key", name);
      if (!key) return;
      waits = waits || plan.forecast.is_made(key);
    }
    try {
      lookup_ = std::make_unique<Lookup>(settings_, plan.forecast.obs);
      const Result* result = plan.forecast.results.find("obs/" + settings_.key[0]);
      const auto clusters = result != nullptr && settings_.key.size() == 1
                                ? std::optional(result->clusters)
                                : std::nullopt;
      plan.holds_for_each_cell<int32_t>(2);
      if (contains(settings_.key, kIndexKey)) {
        plan.before_the_run(
            [this](Analysis& analysis) { names_ = std::make_unique<CellNaming>(analysis); });
        plan.holds({.host = plan.input.cell_name_bytes() + 8 * std::ssize(lookup_->keys())});
        plan.works_in({});
        // Which form of the names fits depends on the cells that are left.
        waits = true;
      }
      for (const Table::Entry& entry : lookup_->columns().columns) {
        plan.makes({.name = entry.name, .like = pick_rows(*entry.column, {})});
      }
      // As a step on cells, it ends before any matrix is read if nothing before it needs one.
      plan.add(std::make_unique<Join>(settings_, *lookup_, names_, clusters),
               {.visits = Schedule::Visits::cells, .starts_pass = waits});
    } catch (const UserError& error) {
      plan.mistake("table", error.what());
    }
  }

 private:
  Settings settings_;
  std::unique_ptr<Lookup> lookup_;
  std::unique_ptr<CellNaming> names_;
};

}  // namespace
}  // namespace annotate

std::unique_ptr<Stage> make_annotate_obs() {
  return std::make_unique<annotate::AnnotateObs>();
}

}  // namespace scpipe
