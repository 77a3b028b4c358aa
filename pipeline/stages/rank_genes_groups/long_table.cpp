#include "pipeline/stages/rank_genes_groups/long_table.hpp"

#include "core/columns.hpp"

namespace scpipe::markers {
namespace {

// Enough that the genes' names, which every part repeats, are a small share of it.
constexpr int64_t kRowsInAPart = 1 << 18;

}  // namespace

Memory LongTable::part_memory(int64_t listed) {
  return {.host = std::max(listed, kRowsInAPart) * 2 * kBytesForARow};
}

LongTable::LongTable(Analysis& analysis, const Settings& settings, const Lineup& lineup,
                     int64_t listed)
    : analysis_(analysis),
      settings_(settings),
      lineup_(lineup),
      listed_(listed),
      parts_(
          analysis.room_for(part_memory(listed), 1, analysis.threads, "rank_genes_groups' table")),
      genes_(std::make_shared<Column>(Column::of_text(analysis.var.index))),
      groups_(std::make_shared<Column>(Column::of_text(Strings(lineup.names())))),
      writer_(analysis.staging.files_from(settings.path), table_of({}, {}, nullptr),
              analysis.ranks) {}

Table LongTable::table_of(Range tests, const std::function<Ranking(int64_t)>& ranking_of,
                          Changed* changed) const {
  const int64_t rows = tests.size() * listed_;
  std::vector<int32_t> strata, groups;
  std::vector<std::pair<const char*, Array Ranking::*>> fields{
      {"names", &Ranking::genes},
      {"scores", &Ranking::scores},
      {"logfoldchanges", &Ranking::log_fold_changes}};
  if (!settings_.is_logreg())
    fields.insert(fields.end(),
                  {{"pvals", &Ranking::p_values}, {"pvals_adj", &Ranking::adjusted_p_values}});
  if (settings_.pts)
    fields.insert(fields.end(), {{"pct_nz_group", &Ranking::in_group},
                                 {"pct_nz_reference", &Ranking::in_others}});
  const Ranking types;
  auto arrays = mapped(fields, [&](const auto& field) {
    return Array{(types.*field.second).type, {rows}};
  });
  for (Array& array : arrays) array.bytes.reserve(rows * size_of(array.type));
  for (int64_t test = tests.begin; test < tests.end; ++test, ++changed) {
    const Ranking ranking = ranking_of(test);
    strata.insert(strata.end(), listed_, lineup_.tests()[test].stratum);
    groups.insert(groups.end(), listed_, lineup_.tests()[test].group);
    for (size_t field = 0; field < fields.size(); ++field) {
      const std::vector<std::byte>& bytes = (ranking.*fields[field].second).bytes;
      arrays[field].bytes.insert(arrays[field].bytes.end(), bytes.begin(), bytes.end());
    }
    *changed = {ranking.up, ranking.down};
  }
  Table table;
  for (const Table::Entry& entry : lineup_.strata().columns)
    table.set(entry.name, pick_rows(*entry.column, strata));
  table.set("group", Column::coded(Array::of(groups), groups_));
  table.set("names", Column::coded(std::move(arrays[0]), genes_));
  for (size_t field = 1; field < fields.size(); ++field)
    table.set(fields[field].first, Column::numeric(std::move(arrays[field])));
  return table;
}

void LongTable::add(Range tests, const std::function<Ranking(int64_t)>& ranking_of) {
  const int64_t step = std::clamp<int64_t>(divide_up(tests.size(), parts_.count), 1,
                                           std::max<int64_t>(kRowsInAPart / listed_, 1));
  std::vector<Changed> changed(tests.size());
  const auto make = [&](size_t part) {
    const int64_t first = tests.begin + static_cast<int64_t>(part) * step;
    return table_of({first, std::min(tests.end, first + step)}, ranking_of, &changed[part * step]);
  };
  writer_.append(divide_up(tests.size(), step), make, static_cast<int>(parts_.count));
  std::ranges::copy(analysis_.ranks.all_gather(changed), std::back_inserter(changed_));
}

void LongTable::finish(Mapping& entry) {
  writer_.finish();
  std::vector<Lineup::Test> all = lineup_.tests();
  all.insert(all.end(), lineup_.skipped().begin(), lineup_.skipped().end());
  changed_.resize(all.size());
  Table tests;
  for (const Table::Entry& column : lineup_.strata().columns)
    tests.set(column.name, pick_rows(*column.column, mapped(all, &Lineup::Test::stratum)));
  tests.set("group", Column::coded(Array::of(mapped(all, &Lineup::Test::group)), groups_));
  tests.with("n_cells", mapped(all, &Lineup::Test::cells))
      .with("n_up", mapped(changed_, &Changed::up))
      .with("n_down", mapped(changed_, &Changed::down))
      .with("skipped", mapped(all, &Lineup::Test::fault));
  entry.set("tests", {std::move(tests.numbered())});
}

}  // namespace scpipe::markers
