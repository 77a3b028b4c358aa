#include "pipeline/methods/combinations.hpp"

#include <algorithm>

#include "core/columns.hpp"
#include "core/log.hpp"
#include "core/wire.hpp"
#include "pipeline/input/unique_names.hpp"
#include "pipeline/methods/groups.hpp"

namespace scpipe {
namespace {

// With the same categories on every rank, in the order that pandas would give them.
Column as_categorical(const Column& column, Communicator& ranks) {
  if (column.kind == Column::Kind::categorical) return column;
  const Column mine = distinct_values(column);
  ColumnAppender everyones(pick_rows(mine, {}));
  for (const Column& part : all_gather_values(ranks, std::vector{mine})) everyones.append(part);
  Column categories = distinct_values(everyones.finish());
  if (categories.kind == Column::Kind::text) {
    std::vector<std::string> texts = categories.text.to_vector();
    std::ranges::sort(texts);
    categories.text = Strings(texts);
  }
  ColumnAppender coded(Column::categorical(Array::zeros(DType::i32, {0}), std::move(categories)));
  coded.append(column);
  return coded.finish();
}

Strings joined_values(const Table& labels) {
  Strings names;
  for (size_t row = 0; row < labels.columns[0].column->size(); ++row) {
    std::string name;
    for (const Table::Entry& entry : labels.columns) name += "_" + entry.column->to_text(row);
    names.push_back(name.substr(1));
  }
  return names;
}

}  // namespace

std::vector<std::string> Combinations::names() const {
  Strings joined = joined_values(labels);
  make_names_unique(joined);
  return joined.to_vector();
}

Combinations Combinations::of(const Table& obs, const std::vector<std::string>& by,
                              Communicator& ranks, const Mask* kept) {
  Table labels;
  std::vector<int32_t> of_cell =
      kept != nullptr ? mapped(*kept, [](uint8_t is_kept) { return is_kept != 0 ? 0 : -1; })
                      : std::vector<int32_t>(obs.find(by[0])->size());
  for (const std::string& name : by) {
    Column column = as_categorical(*obs.find(name), ranks);
    std::vector<int32_t> earlier, own;
    for (const auto& [group, code] : split_groups(of_cell, column.values.as<int32_t>(), ranks)) {
      earlier.push_back(group);
      own.push_back(code);
    }
    for (Table::Entry& entry : labels.columns) *entry.column = pick_rows(*entry.column, earlier);
    column.values = Array::of(own);
    labels.set(name, std::move(column));
  }
  return {std::move(labels), std::move(of_cell)};
}

Table Combinations::described(const std::vector<int32_t>& which) const {
  Table table;
  Communicator alone;
  for (const Table::Entry& entry : labels.columns) {
    drop_unused_categories(*table.set(entry.name, pick_rows(*entry.column, which)), alone);
  }
  table.index = joined_values(table);
  if (const size_t repeats = make_names_unique(table.index); repeats > 0) {
    log::warn("{} groups' joined names repeat, and get a number; obs tells them apart", repeats);
  }
  return table;
}

}  // namespace scpipe
