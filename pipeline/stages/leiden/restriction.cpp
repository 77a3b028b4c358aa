#include "pipeline/stages/leiden/restriction.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/columns.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace scpipe::leiden {

void Restriction::declare(Options& options) {
  options.add_custom(
      "restrict_to",
      {.type = "[column, [value, ...]]",
       .parse = [this](const ConfigNode& node, Mistakes& mistakes) { parse(node, mistakes); },
       .schema = R"({"type": "array", "minItems": 2, "maxItems": 2})"},
      "Cluster only the cells that have one of these values in this obs column");
}

void Restriction::parse(const ConfigNode& node, Mistakes& mistakes) {
  const auto is_scalar = [](const ConfigNode& item) {
    return item.kind == ConfigNode::Kind::scalar;
  };
  if (node.kind == ConfigNode::Kind::list && node.children.size() == 2 &&
      is_scalar(node.children[0])) {
    const ConfigNode& given = node.children[1];
    const auto values = given.kind == ConfigNode::Kind::list ? given.children : std::vector{given};
    column_ = node.children[0].text;
    if (std::ranges::all_of(values, is_scalar)) {
      for (const ConfigNode& value : values) values_.push_back(value.text);
    }
  }
  if (!is_given()) {
    mistakes.add(node.place,
                 "leiden.restrict_to must be a column and its values, such as [leiden, [0, 3]]");
  }
}

void Restriction::plan(Plan& plan) const {
  if (is_given()) plan.need_obs("restrict_to", column_);
}

Restriction::Cells Restriction::find_cells(Analysis& analysis) const {
  Cells cells{Groups::by(*analysis.obs.find(column_), analysis.ranks)};
  const std::vector<std::string>& names = cells.groups.names;
  Mask is_chosen(cells.groups.count());
  for (const std::string& value : values_) {
    const auto found = std::find(names.begin(), names.end(), value);
    if (found == names.end()) {
      throw UserError("leiden: restrict_to: no cell has '{}' in '{}'; {}", value, column_,
                      suggest(value, names));
    }
    is_chosen[found - names.begin()] = 1;
  }
  const Mask& kept = *analysis.view.cells();
  for (size_t cell = 0; cell < kept.size(); ++cell) {
    if (kept[cell] == 0) continue;
    cells.group.push_back(cells.groups.of_cell[cell]);
    cells.chosen.push_back(is_chosen[cells.group.back()]);
  }
  if (analysis.ranks.sum(count_kept(cells.chosen)) == 0) {
    throw UserError("leiden: restrict_to: the filters left none of those cells; choose others");
  }
  return cells;
}

Strings Restriction::complete(std::vector<int32_t>& labels, int64_t clusters, const Cells& cells,
                              Communicator& ranks) const {
  // The groups follow the new clusters; last comes that of the cells with a missing value.
  std::vector<int64_t> is_used(clusters + cells.groups.count());
  for (size_t cell = 0; cell < labels.size(); ++cell) {
    if (cells.chosen[cell] == 0) labels[cell] = static_cast<int32_t>(clusters) + cells.group[cell];
    is_used[labels[cell]] = 1;
  }
  ranks.all_reduce(is_used, Communicator::Reduction::max);

  std::map<std::string, std::vector<size_t>, decltype(&naturally_before)> by_name(naturally_before);
  for (int64_t label = 0; label + 1 < std::ssize(is_used); ++label) {
    if (is_used[label] == 0) continue;
    const std::string name = label < clusters ? fmt::format("{},{}", fmt::join(values_, "-"), label)
                                              : cells.groups.names[label - clusters];
    by_name[name].push_back(label);
  }
  Strings names;
  std::vector<int32_t> codes(is_used.size(), -1);
  for (const auto& [name, its_labels] : by_name) {
    for (const size_t label : its_labels) codes[label] = static_cast<int32_t>(names.size());
    names.push_back(name);
  }
  for (int32_t& label : labels) label = codes[label];
  return names;
}

}  // namespace scpipe::leiden
