#include "pipeline/stages/rank_genes_groups/contrast.hpp"

#include <algorithm>
#include <numeric>

#include "core/columns.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/anndata/writer/legal_text.hpp"
#include "pipeline/methods/groups.hpp"

namespace scpipe::markers {
namespace {

// The groups that the column has, from which the settings choose.
class Choice {
 public:
  Choice(const Settings& settings, const Groups& groups, const std::vector<int64_t>& sizes)
      : settings_(settings), names_(groups.names), sizes_(sizes) {}

  int32_t named(const std::string& name) const {
    auto group = std::find(names_.begin(), names_.end(), name) - names_.begin();
    // DMSO stands for DMSO_0.0, if it has no other dose.
    const auto extends = [&](const std::string& other) { return other.starts_with(name + "_"); };
    if (group == std::ssize(names_) && settings_.groupby.size() > 1 &&
        std::ranges::count_if(names_, extends) == 1)
      group = std::ranges::find_if(names_, extends) - names_.begin();
    if (group == std::ssize(names_)) {
      throw UserError("rank_genes_groups: {}", no_such_group(settings_, name, names_));
    }
    if (sizes_[group] < 2) {
      throw UserError(
          "rank_genes_groups: group '{}' of '{}' has {}, and a test needs 2; name other groups",
          name, settings_.column(), plural(sizes_[group], "cell"));
    }
    return static_cast<int32_t>(group);
  }

  // A clustering may well leave a cell on its own, and that shouldn't cost the run.
  std::vector<int32_t> all(bool in_natural_order) const {
    std::vector<int32_t> chosen;
    std::vector<std::string> alone;
    for (int32_t group = 0; group < std::ssize(names_); ++group) {
      if (sizes_[group] > 1) chosen.push_back(group);
      if (sizes_[group] == 1) alone.push_back(names_[group]);
    }
    if (!alone.empty()) {
      log::warn("rank_genes_groups: a group of one cell can't be tested, which leaves out {}",
                some_of(alone, 10, "'"));
    }
    if (in_natural_order) {
      std::ranges::stable_sort(
          chosen, [&](int32_t a, int32_t b) { return naturally_before(names_[a], names_[b]); });
    }
    return chosen;
  }

 private:
  const Settings& settings_;
  const std::vector<std::string>& names_;
  const std::vector<int64_t>& sizes_;
};

Groups groups_of(const Settings& settings, Analysis& analysis) {
  if (settings.groupby.size() == 1)
    return Groups::by(*analysis.obs.find(settings.groupby[0]), analysis.ranks);
  const Combinations found = Combinations::of(analysis.obs, settings.groupby, analysis.ranks);
  Groups groups{found.names(), found.of_cell};
  // scanpy's plots look the groups up in one column.
  if (!settings.writes_table()) {
    Column column =
        Column::categorical(Array::of(groups.of_cell), Column::of_text(Strings(groups.names)));
    const auto earlier = analysis.obs.find(settings.column());
    int64_t differing = 0;
    for (size_t cell = 0; earlier && cell < column.size(); ++cell) {
      const bool is_labelled = (*analysis.view.cells())[cell] != 0 && !column.is_missing(cell);
      differing += is_labelled && earlier->to_text(cell) != column.to_text(cell) ? 1 : 0;
    }
    if (analysis.ranks.sum(differing) > 0) {
      throw UserError(
          "rank_genes_groups: scanpy's plots would look the groups up in obs's '{}', which holds "
          "something else; give groupby in another order, or rename that column",
          settings.column());
    }
    if (!earlier) analysis.obs.set(settings.column(), std::move(column));
  }
  std::ranges::replace(groups.of_cell, -1, groups.count() - 1);
  return groups;
}

}  // namespace

std::string no_such_group(const Settings& settings, const std::string& name,
                          const std::vector<std::string>& known) {
  return fmt::format("obs's column '{}' has no group '{}'; {}", settings.column(), name,
                     suggest(name, known));
}

Lineup::Lineup(Analysis& analysis, const Settings& settings, View values)
    : settings_(settings),
      values_(std::move(values)),
      strata_(
          Combinations::of(analysis.obs, settings.within, analysis.ranks, values_.cells().get())) {
  choose_groups(analysis);
  sizes_.resize(pairs_.size());
  for (const int32_t pair : pair_of_cell_) {
    if (pair >= 0) ++sizes_[pair];
  }
  analysis.ranks.all_reduce(sizes_, Communicator::Reduction::sum);
  if (const int64_t cells = analysis.count_cells(values_) -
                            std::accumulate(sizes_.begin(), sizes_.end(), int64_t{0})) {
    log::warn("rank_genes_groups: leaving out {} with no '{}'", plural(cells, "cell"),
              fmt::join(settings.within, "' or no '"));
  }
  list_tests();
}

void Lineup::choose_groups(Analysis& analysis) {
  Groups groups = groups_of(settings_, analysis);
  const std::vector<int64_t> sizes = groups.sizes(*values_.cells(), analysis.ranks);
  if (sizes.back() > 0) {
    log::warn("rank_genes_groups: '{}' is missing for {}, which {}", settings_.column(),
              plural(sizes.back(), "cell"),
              settings_.has_reference() ? "the tests leave out" : "the tests count among the rest");
  }

  const Choice choice(settings_, groups, sizes);
  std::vector<int32_t> chosen;
  const auto choose = [&](const std::string& name) {
    const int32_t group = choice.named(name);
    const auto place = std::find(chosen.begin(), chosen.end(), group) - chosen.begin();
    if (place == std::ssize(chosen)) chosen.push_back(group);
    return static_cast<int32_t>(place);
  };
  if (settings_.takes_all_groups()) {
    chosen = choice.all(settings_.groupby.size() == 1 &&
                        analysis.obs.find(settings_.groupby[0])->kind != Column::Kind::categorical);
  } else {
    for (const std::string& name : settings_.groups) choose(name);
  }
  if (settings_.has_reference()) reference_ = choose(settings_.reference);

  std::vector<int32_t> renumbered(groups.count(), static_cast<int32_t>(chosen.size()));
  for (int32_t group = 0; group < std::ssize(chosen); ++group) {
    renumbered[chosen[group]] = group;
    names_.push_back(groups.names[chosen[group]]);
  }
  if (settings_.pts && !settings_.writes_table()) {
    // scanpy looks a group up in all tables by one name, and a data frame takes fewer names.
    names_ = output::legal_names(names_, output::NameOf::column, "uns/" + settings_.key());
  }
  for (int32_t& group : groups.of_cell) group = renumbered[group];
  pair_of_cell_ = std::move(strata_.of_cell);
  pairs_ = split_groups(pair_of_cell_, groups.of_cell, analysis.ranks);
}

void Lineup::list_tests() {
  std::vector<int64_t> in_all(strata_.count()), in_reference(strata_.count());
  for (size_t pair = 0; pair < pairs_.size(); ++pair) {
    in_all[pairs_[pair].first] += sizes_[pair];
    if (pairs_[pair].second == reference_) in_reference[pairs_[pair].first] = sizes_[pair];
  }
  for (size_t pair = 0; pair < pairs_.size(); ++pair) {
    const auto [stratum, group] = pairs_[pair];
    if (group == reference_ || group == std::ssize(names_)) continue;
    Test test{stratum, group, sizes_[pair]};
    const int64_t others = reference_ < 0 ? in_all[stratum] - test.cells : in_reference[stratum];
    if (test.cells < 2 || others < 2) {
      test.fault = fmt::format(
          "group '{}' of '{}' has {} of the {} cells, which leaves too few to compare it with",
          names_[group], settings_.column(), with_commas(test.cells), with_commas(in_all[stratum]));
      if (reference_ >= 0) test.fault = "the reference has " + plural(others, "cell");
      if (test.cells < 2) test.fault = "the group has one cell";
    }
    (test.fault.empty() ? tests_ : skipped_).push_back(std::move(test));
  }
  if (settings_.within.empty() && !skipped_.empty())
    throw UserError("rank_genes_groups: {}; choose another groupby", skipped_[0].fault);
  if (tests_.empty()) {
    throw UserError(
        "rank_genes_groups: '{}' has no group of 2 or more cells to compare with {}{}; choose "
        "another groupby",
        settings_.column(), settings_.has_reference() ? "the reference" : "the rest",
        settings_.within.empty() ? "" : " in any stratum");
  }
  if (skipped_.empty()) return;
  const auto where = mapped(strata().columns, [&](const Table::Entry& entry) {
    return entry.column->to_text(skipped_[0].stratum);
  });
  log::warn("rank_genes_groups: skipping {}, which uns lists, such as '{}' in {}: {}",
            plural(std::ssize(skipped_), "test"), names_[skipped_[0].group], fmt::join(where, ", "),
            skipped_[0].fault);
}

Contrast Lineup::contrast(Range tests) const {
  Contrast contrast{
      .strata = 0, .first_test = tests.begin, .may_be_split = std::ssize(tests_) > kLeastTests};
  std::vector<int32_t> local(strata_.count(), -1), group_of_pair(pairs_.size(), -1);
  for (int64_t test = tests.begin; test < tests.end; ++test) {
    if (local[tests_[test].stratum] < 0) local[tests_[test].stratum] = contrast.strata++;
  }
  int64_t next = tests.begin;
  for (size_t pair = 0; pair < pairs_.size(); ++pair) {
    const auto [stratum, group] = pairs_[pair];
    const bool is_tested =
        next < tests.end && tests_[next].stratum == stratum && tests_[next].group == group;
    if (!is_tested && (group != reference_ || local[stratum] < 0)) continue;
    next += is_tested ? 1 : 0;
    group_of_pair[pair] = contrast.groups();
    (is_tested ? contrast.tested : contrast.references).push_back(contrast.groups());
    contrast.names.push_back(names_[group]);
    contrast.sizes.push_back(sizes_[pair]);
    contrast.stratum_of.push_back(local[stratum]);
  }
  const int32_t named = contrast.groups();
  contrast.sizes.resize(named + contrast.strata);
  for (int32_t stratum = 0; stratum < contrast.strata; ++stratum)
    contrast.stratum_of.push_back(stratum);
  for (size_t pair = 0; pair < pairs_.size() && reference_ < 0; ++pair) {
    const int32_t stratum = local[pairs_[pair].first];
    if (stratum >= 0 && group_of_pair[pair] < 0)
      contrast.sizes[group_of_pair[pair] = named + stratum] += sizes_[pair];
  }

  auto cells = std::make_shared<Mask>(pair_of_cell_.size());
  contrast.group_of_cell.resize(cells->size(), named);
  for (size_t cell = 0; cell < cells->size(); ++cell) {
    const int32_t group = pair_of_cell_[cell] < 0 ? -1 : group_of_pair[pair_of_cell_[cell]];
    if (group >= 0) (*cells)[cell] = 1, contrast.group_of_cell[cell] = group;
  }
  contrast.view = values_.without_background().rest.with_cells(cells);
  contrast.pass = Pass::of(values_, cells);
  return contrast;
}

}  // namespace scpipe::markers
