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
    const auto group = std::find(names_.begin(), names_.end(), name) - names_.begin();
    if (group == std::ssize(names_)) {
      throw UserError("rank_genes_groups: {}", no_such_group(settings_, name, names_));
    }
    if (sizes_[group] < 2) {
      throw UserError(
          "rank_genes_groups: group '{}' of '{}' has {}, and a test needs 2; name other groups",
          name, settings_.groupby, plural(sizes_[group], "cell"));
    }
    return static_cast<int32_t>(group);
  }

  // A clustering may well leave a cell on its own, and that shouldn't cost the run.
  std::vector<int32_t> all(bool in_natural_order) const {
    constexpr int64_t kMostListed = 10;
    std::vector<int32_t> chosen;
    std::string listed;
    int64_t alone = 0;
    for (int32_t group = 0; group < std::ssize(names_); ++group) {
      if (sizes_[group] > 1) chosen.push_back(group);
      if (sizes_[group] == 1 && ++alone <= kMostListed) {
        listed += fmt::format("{}'{}'", alone > 1 ? ", " : "", names_[group]);
      }
    }
    if (alone > 0) {
      log::warn("rank_genes_groups: a group of one cell can't be tested, which leaves out {}{}",
                listed,
                alone > kMostListed ? fmt::format(" and {} more", alone - kMostListed) : "");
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

void require_two_sides(const Contrast& contrast, const Settings& settings) {
  const int64_t cells = std::accumulate(contrast.sizes.begin(), contrast.sizes.end(), int64_t{0});
  if (contrast.tested.empty()) {
    throw UserError(
        "rank_genes_groups: '{}' has no group of 2 or more cells to compare with {}; choose "
        "another groupby",
        settings.groupby, settings.has_reference() ? "the reference" : "the rest");
  }
  if (const int32_t group = contrast.tested[0]; cells - contrast.sizes[group] < 2) {
    throw UserError(
        "rank_genes_groups: group '{}' of '{}' has {} of the {} cells, which leaves too few to "
        "compare it with; choose another groupby",
        contrast.names[group], settings.groupby, with_commas(contrast.sizes[group]),
        with_commas(cells));
  }
}

}  // namespace

std::string no_such_group(const Settings& settings, const std::string& name,
                          const std::vector<std::string>& known) {
  return fmt::format("obs's column '{}' has no group '{}'; {}", settings.groupby, name,
                     suggest(name, known));
}

Contrast Contrast::of(Analysis& analysis, const Settings& settings, const View& values) {
  const auto column = analysis.obs.find(settings.groupby);
  Groups groups = Groups::by(*column, analysis.ranks);
  const std::vector<int64_t> sizes = groups.sizes(*values.cells(), analysis.ranks);
  if (sizes.back() > 0) {
    log::warn("rank_genes_groups: '{}' is missing for {}, which {}", settings.groupby,
              plural(sizes.back(), "cell"),
              settings.has_reference() ? "the tests leave out" : "the tests count among the rest");
  }

  const Choice choice(settings, groups, sizes);
  std::vector<int32_t> chosen;
  const auto choose = [&](const std::string& name) {
    const int32_t group = choice.named(name);
    const auto place = std::find(chosen.begin(), chosen.end(), group) - chosen.begin();
    if (place == std::ssize(chosen)) chosen.push_back(group);
    return static_cast<int32_t>(place);
  };
  if (settings.takes_all_groups()) {
    chosen = choice.all(column->kind != Column::Kind::categorical);
  } else {
    for (const std::string& name : settings.groups) choose(name);
  }

  Contrast contrast;
  if (settings.has_reference()) contrast.reference = choose(settings.reference);
  const auto others = static_cast<int32_t>(chosen.size());
  std::vector<int32_t> renumbered(groups.count(), others);
  for (int32_t group = 0; group < others; ++group) {
    renumbered[chosen[group]] = group;
    contrast.names.push_back(groups.names[chosen[group]]);
    if (group != contrast.reference) contrast.tested.push_back(group);
  }
  contrast.sizes.resize(others + 1);
  for (size_t group = 0; group < sizes.size(); ++group) {
    contrast.sizes[renumbered[group]] += sizes[group];
  }
  contrast.group_of_cell = std::move(groups.of_cell);
  for (int32_t& group : contrast.group_of_cell) group = renumbered[group];
  require_two_sides(contrast, settings);
  if (settings.pts) {
    // scanpy looks a group up in all tables by one name, and a data frame takes fewer names.
    contrast.names =
        output::legal_names(contrast.names, output::NameOf::column, "uns/" + settings.key_added);
  }

  contrast.view = values.without_background().rest;
  contrast.pass = Pass::of(values);
  if (settings.has_reference()) {
    auto cells = std::make_shared<Mask>(*values.cells());
    for (size_t cell = 0; cell < cells->size(); ++cell) {
      if (contrast.group_of_cell[cell] == others) (*cells)[cell] = 0;
    }
    contrast.view = contrast.view.with_cells(std::move(cells));
    contrast.sizes.back() = 0;
  }
  return contrast;
}

}  // namespace scpipe::markers
