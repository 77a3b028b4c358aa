#include "pipeline/input/var_merge.hpp"

#include <fmt/ranges.h>

#include <set>

#include "core/columns.hpp"
#include "core/log.hpp"

namespace scpipe {
namespace {

// A column of one or more shards, and where its rows go.
using Part = std::pair<const Column*, const GeneMap*>;

// Each gene's value from the first source that has the gene, and whether all others agree.
std::pair<Column, bool> merge_column(const std::vector<Part>& sources, size_t genes) {
  std::vector<const Column*> parts = mapped(sources, &Part::first);
  const Column schema = common_schema(parts, false);
  std::vector<int32_t> rows(genes, -1);  // in `firsts`
  Column firsts = schema;
  bool agree = true;
  for (const auto& [column, places] : sources) {
    ColumnAppender converter(schema);
    converter.append(*column);
    const Column values = converter.finish();
    std::vector<int32_t> added;
    for (size_t gene = 0; gene < places->size(); ++gene) {
      if ((*places)[gene] < 0) continue;
      int32_t& row = rows[(*places)[gene]];
      if (row < 0) {
        row = static_cast<int32_t>(firsts.size() + added.size());
        added.push_back(static_cast<int32_t>(gene));
      } else {
        agree = agree && firsts.to_text(row) == values.to_text(gene);
      }
    }
    ColumnAppender longer(std::move(firsts));
    longer.append(pick_rows(values, added));
    firsts = longer.finish();
  }
  return {pick_rows(firsts, rows), agree};
}

bool holds_text(const Column& column) {
  return (column.categories ? column.categories->kind : column.kind) == Column::Kind::text;
}

}  // namespace

void merge_columns(const std::vector<Table>& tables, const std::vector<const GeneMap*>& places,
                   const std::string& label, JoinedGenes& joined) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  joined.var.index_name = tables[0].index_name;
  for (const Table& table : tables) {
    if (table.index_name != joined.var.index_name) joined.var.index_name.clear();
    for (const Table::Entry& entry : table.columns) {
      if (seen.insert(entry.name).second) names.push_back(entry.name);
    }
  }
  std::vector<std::string> lacked;
  std::vector<std::string> differing;
  for (const std::string& name : names) {
    std::vector<Part> sources;
    std::set<Part> known;
    bool everywhere = true;
    for (size_t shard = 0; shard < tables.size(); ++shard) {
      const Part source{tables[shard].find(name).get(), places[shard]};
      everywhere = everywhere && source.first != nullptr;
      if (source.first != nullptr && known.insert(source).second) sources.push_back(source);
    }
    auto [column, agree] = merge_column(sources, joined.var.index.size());
    // One shard's index is another's column of ids or symbols.
    const auto names_every_gene = [&, &column = column] {
      for (size_t gene = 0; gene < column.size(); ++gene) {
        if (column.is_missing(gene)) return false;
      }
      return holds_text(column) && joined.matching.by_ids;
    };
    if (!agree || (!everywhere && !names_every_gene())) {
      (everywhere ? differing : lacked).push_back(name);
      if (!holds_text(column)) continue;
      joined.disputed.push_back(name);
    }
    joined.var.set(name, std::move(column));
  }
  if (!lacked.empty()) {
    log::warn("{} columns that some shards lack are left out of the output: {}", label,
              fmt::join(lacked, ", "));
  }
  if (!differing.empty()) {
    log::warn("{} columns on which the shards disagree are left out of the output: {}", label,
              fmt::join(differing, ", "));
  }
}

}  // namespace scpipe
