#include "pipeline/input/stack_tables.hpp"

#include <fmt/ranges.h>

#include <set>
#include <unordered_map>

#include "core/columns.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "core/wire.hpp"

namespace scpipe {
namespace {

using Kind = Column::Kind;

// Up to here, the values of shards that store a column plainly join the other shards' categories.
// Beyond, they may be too many for every rank to hold.
constexpr int64_t kMostCellsToCategorise = 1 << 22;

// What the shards have under one name.
struct Holders {
  std::string name;
  std::vector<const Column*> schemas;  // different ones, of shards with cells if there are any
  int64_t cells = 0;
  int64_t plain_cells = 0;  // where it is not categorical
  bool has_text = false;
  bool has_numbers = false;
};

std::vector<Holders> holders_of(const std::vector<TableSchema>& shards) {
  std::vector<Holders> all;
  std::unordered_map<std::string, size_t> places;
  std::set<std::pair<size_t, const Column*>> seen;
  // The types of an empty shard's columns are often an accident of its writer.
  for (const bool empty : {false, true}) {
    for (const TableSchema& shard : shards) {
      if ((shard.cells == 0) != empty) continue;
      for (const auto& [name, column] : shard.columns->columns) {
        const auto [place, is_new] = places.try_emplace(name, all.size());
        if (is_new) all.push_back({.name = name});
        Holders& holders = all[place->second];
        if (empty && !is_new) continue;
        if (seen.emplace(place->second, column.get()).second)
          holders.schemas.push_back(column.get());
        holders.cells += shard.cells;
        if (column->kind != Kind::categorical) holders.plain_cells += shard.cells;
        if (column->categories && column->categories->size() == 0) continue;
        const Kind kind = column->categories ? column->categories->kind : column->kind;
        (kind == Kind::text ? holders.has_text : holders.has_numbers) = true;
      }
    }
  }
  return all;
}

// Collective. anndata stores text as categories only where it repeats, so shards often differ.
Column categorise(const Holders& holders, const std::vector<Table>& tables, Communicator& ranks) {
  std::vector<Column> coded;
  for (const Table& table : tables) {
    const auto column = table.find(holders.name);
    if (column && column->kind != Kind::categorical) {
      coded.push_back(Column::categorical(Array::zeros(DType::i32, {0}), distinct_values(*column)));
    }
  }
  coded = all_gather_values(ranks, std::move(coded));
  std::vector<const Column*> parts;
  for (const Column* schema : holders.schemas) {
    if (schema->kind == Kind::categorical) parts.push_back(schema);
  }
  for (const Column& part : coded) parts.push_back(&part);
  // Sorted even where the parts happen to agree, which depends on how the ranks cut them.
  const Column united = common_schema(parts, false);
  return Column::categorical(united.values, distinct_values(*united.categories));
}

Column stack_column(const Holders& holders, Column schema, const std::vector<ShardPiece>& pieces,
                    std::vector<Table>& tables) {
  ColumnAppender stacked(std::move(schema));
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (const auto column = tables[i].find(holders.name)) {
      stacked.append(*column);
      if (column.use_count() == 2) *column = {};  // unless the shard holds on to it
    } else {
      stacked.append_missing(pieces[i].rows.size());
    }
  }
  return stacked.finish();
}

}  // namespace

Table stack_tables(const std::vector<TableSchema>& shards, const std::vector<ShardPiece>& pieces,
                   std::vector<Table> tables, const std::string& label, int threads,
                   Communicator& ranks) {
  if (shards.size() == 1) {
    if (tables.empty()) return *shards[0].columns;
    return std::move(tables[0]);
  }

  Table stacked{.index_name = shards[0].columns->index_name};
  int64_t cells = 0;
  for (const TableSchema& shard : shards) {
    cells += shard.cells;
    if (shard.columns->index_name != stacked.index_name) stacked.index_name.clear();
  }
  const std::vector<Holders> all = holders_of(shards);
  std::vector<std::string> partial;
  for (const Holders& holders : all) {
    const bool mixed = holders.plain_cells > 0 && holders.plain_cells < holders.cells;
    stacked.set(holders.name,
                mixed && holders.has_text && holders.plain_cells <= kMostCellsToCategorise
                    ? categorise(holders, tables, ranks)
                    : common_schema(holders.schemas, holders.cells < cells));
    if (holders.cells < cells) partial.push_back(holders.name);
    if (holders.has_text && holders.has_numbers) {
      log::warn(
          "the {} column '{}' holds text in some shards and numbers in others; all become text",
          label, holders.name);
    }
  }
  if (!partial.empty()) {
    log::info("{} columns that some shards lack are missing for their cells: {}", label,
              fmt::join(partial, ", "));
  }
  parallel_for(all.size(), threads, [&](size_t i, int) {
    Column& column = *stacked.columns[i].column;
    column = stack_column(all[i], std::move(column), pieces, tables);
  });
  return stacked;
}

Table read_obs(const std::vector<ShardSurvey>& shards, const std::vector<ShardPiece>& pieces,
               int threads, Communicator& ranks) {
  std::vector<Table> tables(pieces.size());
  parallel_for(pieces.size(), threads,
               [&](size_t i, int) { tables[i] = pieces[i].file->obs(pieces[i].rows); });
  std::vector<TableSchema> schemas;
  schemas.reserve(shards.size());
  for (const ShardSurvey& shard : shards) schemas.push_back({&shard.obs, shard.cells});
  return stack_tables(schemas, pieces, std::move(tables), "obs", threads, ranks);
}

void add_shard_columns(Table& obs, const ShardList& list, const std::vector<ShardPiece>& pieces,
                       const InputConfig& config) {
  if (list.sheet.columns.empty() && config.shard_key.empty()) return;
  std::vector<int32_t> shard_of_cell;
  for (const ShardPiece& piece : pieces) shard_of_cell.resize(piece.cells.end, piece.shard);

  for (const auto& [name, column] : list.sheet.columns) {
    if (obs.find(name)) log::warn("the sample sheet's column '{}' replaces that of obs", name);
    obs.set(name, pick_rows(*column, shard_of_cell));
  }
  const std::string& key = config.shard_key;
  if (key.empty() || (config.samples && config.samples->id == key)) return;
  if (obs.find(key)) log::warn("shard_key replaces the obs column '{}'", key);
  obs.set(key, Column::categorical(Array::of(shard_of_cell), Column::of_text(Strings(list.names))));
}

}  // namespace scpipe
