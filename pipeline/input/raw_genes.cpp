#include "pipeline/input/raw_genes.hpp"

#include <algorithm>
#include <map>

#include "core/columns.hpp"
#include "pipeline/input/unique_names.hpp"

namespace scpipe {
namespace {

// A shard's raw, with the keys that its genes would have in the chosen matrix.
GeneList list_raw(const ShardSurvey& shard, const GeneMatching& matching) {
  const ShardGenes own{shard.path, shard.gene_names, shard.var};
  const ShardGenes raw{shard.path, shard.raw_gene_names, shard.raw_var};
  GeneList list = matching.list(raw);
  // Its var may lack the columns that name and match the genes, but has their stored names.
  const GeneList own_list = matching.list(own);
  const GeneList stored = GeneMatching().list(raw);
  const GeneList own_stored = GeneMatching().list(own);
  const NameIndex own_names = NameIndex::of(own_stored.names);
  const NameIndex own_keys = NameIndex::of(own_list.keys);
  Strings keys;
  for (size_t gene = 0; gene < list.keys.size(); ++gene) {
    const int32_t namesake =
        own_keys.find(list.keys[gene]) >= 0 ? -1 : own_names.find(stored.names[gene]);
    keys.push_back(namesake < 0 ? list.keys[gene] : own_list.keys[namesake]);
  }
  list.keys = std::move(keys);
  return list;
}

bool can_fill(const Column& own, const Column& raw) {
  const auto is_numeric = [](const Column& column) { return column.kind == Column::Kind::numeric; };
  if (is_numeric(own) != is_numeric(raw)) return false;
  return !is_numeric(own) || (promoted(own.values.type, raw.values.type) == own.values.type &&
                              own.nullable >= raw.nullable);
}

// `rows` count through `own` and on through `raw`. Without `raw`, those genes get NaN, zero or no
// text, so that the column keeps its type.
Column widened(const Column& own, const Column* raw, std::vector<int32_t> rows) {
  if (raw != nullptr) {
    ColumnAppender both(common_schema({&own, raw}, false));
    both.append(own);
    both.append(*raw);
    return pick_rows(both.finish(), rows);
  }
  for (int32_t& row : rows) row = row < std::ssize(own) ? row : -1;
  Column column = pick_rows(own, rows);
  if (!own.nullable) {
    column.nullable = false;
    column.missing.clear();
  }
  return column;
}

}  // namespace

RawGenes::RawGenes(const std::vector<ShardSurvey>& shards, const JoinedGenes& genes)
    : list_of_(shards.size()) {
  std::map<std::vector<const void*>, size_t> known;  // shards that share their columns
  bool all_have_raw = true;
  for (size_t index = 0; index < shards.size(); ++index) {
    const ShardSurvey& shard = shards[index];
    if (shard.cells == 0) continue;
    all_have_raw = all_have_raw && shard.raw_gene_names;
    if (!shard.raw_gene_names) continue;
    std::vector<const void*> parts{shard.raw_gene_names.get(), genes.maps[index].get()};
    for (const Table::Entry& entry : shard.raw_var.columns) {
      if (entry.column->kind != Column::Kind::numeric) parts.push_back(entry.column.get());
    }
    const auto [entry, is_new] = known.try_emplace(parts, lists_.size());
    list_of_[index] = entry->second;
    if (!is_new) continue;
    List& list = lists_.emplace_back(List{&shard, list_raw(shard, genes.matching), true});
    const NameIndex in_raw = NameIndex::of(list.genes.keys);
    const GeneMap& places = *genes.maps[index];
    for (size_t gene = 0; gene < shard.gene_names->size(); ++gene) {
      const int64_t place = places.empty() ? static_cast<int64_t>(gene) : places[gene];
      if (place >= 0 && in_raw.find(genes.keys[place]) < 0) list.covers = false;
    }
    all_have_raw = all_have_raw && list.covers;
  }
  if (!all_have_raw || lists_.size() == 1) return;

  const Strings& first = lists_[1].genes.keys;
  const NameIndex joined = NameIndex::of(genes.keys);
  for (size_t gene = 0; gene < first.size(); ++gene)
    is_further_.push_back(joined.find(first[gene]) < 0 ? 1 : 0);
  for (const List& list : std::span(lists_).subspan(2)) {
    const NameIndex in_raw = NameIndex::of(list.genes.keys);
    for (size_t gene = 0; gene < first.size(); ++gene) {
      if (in_raw.find(first[gene]) < 0) is_further_[gene] = 0;
    }
  }
}

void RawGenes::widen(JoinedGenes& genes) const {
  const List& first = lists_[1];
  const auto own = static_cast<int32_t>(genes.keys.size());
  // Rows count through the joined genes, and on through raw's.
  std::vector<std::pair<int32_t, int32_t>>
      places;  // the joined gene that a row follows, and the row
  places.reserve(own + is_further_.size());
  for (int32_t gene = 0; gene < own; ++gene) places.emplace_back(gene, gene);
  const NameIndex joined = NameIndex::of(genes.keys);
  for (int32_t gene = 0, last = -1; gene < std::ssize(is_further_); ++gene) {
    if (const int32_t place = joined.find(first.genes.keys[gene]); place >= 0) last = place;
    if (is_further_[gene] != 0) places.emplace_back(last, own + gene);
  }
  std::ranges::sort(places);

  std::vector<int32_t> rows;
  Strings names, keys;
  for (const auto& [after, row] : places) {
    if (row < own) genes.widened_places.push_back(static_cast<int32_t>(rows.size()));
    rows.push_back(row);
    names.push_back(row < own ? genes.var.index[row] : first.genes.names[row - own]);
    keys.push_back(row < own ? genes.keys[row] : first.genes.keys[row - own]);
  }
  make_names_unique(names);
  genes.var.index = std::move(names);
  genes.keys = std::move(keys);
  for (Table::Entry& entry : genes.var.columns) {
    const Column* raw = first.shard->raw_var.find(entry.name).get();
    if (raw != nullptr && !can_fill(*entry.column, *raw)) raw = nullptr;
    if (raw == nullptr) genes.partial_columns.push_back(entry.name);
    entry.column = std::make_shared<Column>(widened(*entry.column, raw, rows));
  }
}

void RawGenes::join(bool widens, JoinedGenes& genes) const {
  if (lists_.size() == 1) return;
  if (widens) widen(genes);
  const NameIndex joined = NameIndex::of(genes.keys);
  std::vector<std::shared_ptr<const GeneMap>> maps;
  for (const List& list : lists_) {
    auto map = std::make_shared<GeneMap>();
    for (size_t gene = 0; gene < list.genes.keys.size(); ++gene)
      map->push_back(joined.find(list.genes.keys[gene]));
    maps.push_back(std::move(map));
  }
  for (const size_t list : list_of_) genes.raw_maps.push_back(maps[list]);
}

}  // namespace scpipe
