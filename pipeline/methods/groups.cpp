#include "pipeline/methods/groups.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/wire.hpp"

namespace scpipe {
namespace {

Groups by_category(Column column, Communicator& ranks) {
  drop_unused_categories(column, ranks);
  Groups groups;
  for (size_t code = 0; code < column.categories->size(); ++code)
    groups.names.push_back(column.categories->to_text(code));
  groups.of_cell = mapped(column.values.as<int32_t>(),
                          [&](int32_t code) { return code < 0 ? groups.count() - 1 : code; });
  return groups;
}

Groups by_text(const Column& column, Communicator& ranks) {
  std::map<std::string, int32_t> group_of_text;
  for (size_t cell = 0; cell < column.size(); ++cell) {
    if (!column.is_missing(cell)) group_of_text.try_emplace(column.to_text(cell));
  }
  auto mine = mapped(group_of_text, [&](const auto& entry) { return entry.first; });
  for (std::string& text : all_gather_values(ranks, std::move(mine))) {
    group_of_text.try_emplace(std::move(text));
  }

  Groups groups;
  for (auto& [text, group] : group_of_text) {
    group = groups.count() - 1;
    groups.names.push_back(text);
  }
  groups.of_cell.reserve(column.size());
  for (size_t cell = 0; cell < column.size(); ++cell) {
    groups.of_cell.push_back(column.is_missing(cell) ? groups.count() - 1
                                                     : group_of_text.at(column.to_text(cell)));
  }
  return groups;
}

}  // namespace

Mask drop_unused_categories(Column& column, Communicator& ranks) {
  const auto codes = column.values.as<int32_t>();
  std::vector<int64_t> occurs(column.categories->size());
  for (const int32_t code : codes) {
    if (code >= 0) occurs[code] = 1;
  }
  ranks.all_reduce(occurs, Communicator::Reduction::max);
  Mask used(occurs.begin(), occurs.end());
  if (count_kept(used) == std::ssize(used)) return used;

  std::vector<int32_t> renumbered(used.size());
  for (size_t code = 1; code < used.size(); ++code)
    renumbered[code] = renumbered[code - 1] + used[code - 1];
  for (int32_t& code : codes) code = code < 0 ? code : renumbered[code];
  auto categories = std::make_shared<Column>(*column.categories);
  categories->keep_rows(used);
  column.categories = std::move(categories);

  return used;
}

Groups Groups::by(const Column& column, Communicator& ranks) {
  return column.kind == Column::Kind::categorical ? by_category(column, ranks)
                                                  : by_text(column, ranks);
}

std::vector<std::pair<int32_t, int32_t>> split_groups(std::span<int32_t> group_of_cell,
                                                      std::span<const int32_t> codes,
                                                      Communicator& ranks) {
  const auto key_of = [&](size_t cell) {
    return group_of_cell[cell] < 0 || codes[cell] < 0
               ? -1
               : int64_t{group_of_cell[cell]} << 32 | codes[cell];
  };
  std::unordered_map<int64_t, int32_t> group_of_key{{-1, -1}};
  std::vector<int64_t> keys;
  for (size_t cell = 0; cell < codes.size(); ++cell) {
    if (group_of_key.try_emplace(key_of(cell)).second) keys.push_back(key_of(cell));
  }
  keys = ranks.all_gather(keys);
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  std::vector<std::pair<int32_t, int32_t>> groups;
  for (const int64_t key : keys) {
    group_of_key[key] = static_cast<int32_t>(groups.size());
    groups.emplace_back(key >> 32, static_cast<int32_t>(key));
  }
  for (size_t cell = 0; cell < codes.size(); ++cell)
    group_of_cell[cell] = group_of_key[key_of(cell)];
  return groups;
}

std::vector<int64_t> Groups::sizes(const Mask& cells, Communicator& ranks) const {
  std::vector<int64_t> counts(count());
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    if (cells[cell] != 0 && of_cell[cell] != kLeftOut) ++counts[of_cell[cell]];
  }
  ranks.all_reduce(counts, Communicator::Reduction::sum);
  return counts;
}

}  // namespace scpipe
