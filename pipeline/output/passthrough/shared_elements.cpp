#include "pipeline/output/passthrough/shared_elements.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/columns.hpp"
#include "core/error.hpp"
#include "core/wire.hpp"
#include "pipeline/input/column_pool.hpp"

namespace scpipe::passthrough {
namespace {

constexpr const char* kDisagreement = "the shards disagree on it";

// Keeps these rows (axis 0) or columns (axis 1), in this order.
void pick_lines(Array& array, size_t axis, std::span<const int32_t> lines) {
  const size_t outer = axis == 0 ? 1 : array.shape[0];
  const size_t before = array.shape[axis];
  const size_t width = outer * before == 0 ? 0 : array.bytes.size() / (outer * before);
  std::vector<std::byte> picked;
  picked.reserve(outer * lines.size() * width);
  for (size_t row = 0; row < outer; ++row) {
    for (const int32_t line : lines) {
      const std::byte* first = array.bytes.data() + (row * before + line) * width;
      picked.insert(picked.end(), first, first + width);
    }
  }
  array.bytes = std::move(picked);
  array.shape[axis] = std::ssize(lines);
}

// `columns` gives each column's new place or -1; empty leaves them as they are.
SparseArray pick_sparse(SparseArray matrix, std::span<const int32_t> rows, const GeneMap& columns) {
  SparseArray picked{.columns = columns.empty() ? matrix.columns : std::ssize(rows)};
  const auto column_of = [&](int32_t entry) {
    return columns.empty() ? matrix.indices[entry] : columns[matrix.indices[entry]];
  };
  std::vector<int32_t> entries;
  for (const int32_t row : rows) {
    for (auto entry = static_cast<int32_t>(matrix.offsets[row]); entry < matrix.offsets[row + 1];
         ++entry) {
      if (column_of(entry) >= 0) entries.push_back(entry);
    }
    std::stable_sort(entries.begin() + picked.offsets.back(), entries.end(),
                     [&](int32_t a, int32_t b) { return column_of(a) < column_of(b); });
    picked.offsets.push_back(std::ssize(entries));
  }
  for (const int32_t entry : entries) picked.indices.push_back(column_of(entry));
  picked.values = std::move(matrix.values);
  pick_lines(picked.values, 0, entries);
  return picked;
}

void to_joined_genes(Element& element, const GeneMap& map, int64_t genes, bool is_square) {
  auto* array = element.get<Array>();
  auto* matrix = element.get<SparseArray>();
  auto* table = element.get<Table>();
  const int64_t stored = map.empty() ? genes : std::ssize(map);
  const bool has_gene_columns =
      (array != nullptr && array->shape.size() >= 2 && array->shape[1] == stored) ||
      (matrix != nullptr && matrix->columns == stored);
  if (is_square && !has_gene_columns) throw UnsupportedElement("it is no square matrix");
  if (table != nullptr) table->index = {};
  if (map.empty()) return;

  std::vector<int32_t> rows(genes, -1);
  for (size_t gene = 0; gene < map.size(); ++gene) {
    if (map[gene] >= 0) rows[map[gene]] = static_cast<int32_t>(gene);
  }
  if (contains(rows, -1)) {
    throw UnsupportedElement("some shards lack some of its genes");
  }
  if (array != nullptr) {
    pick_lines(*array, 0, rows);
    if (is_square) pick_lines(*array, 1, rows);
  } else if (matrix != nullptr) {
    *matrix = pick_sparse(std::move(*matrix), rows, is_square ? map : GeneMap{});
  } else if (table != nullptr) {
    for (Table::Entry& entry : table->columns) *entry.column = pick_rows(*entry.column, rows);
  } else {
    throw UnsupportedElement("it is not numbers or a table, and the shards' genes differ");
  }
}

struct TableReport {
  int32_t shard = -1;
  int32_t rank = 0;
  int32_t names = 0;
  PooledTable var;

  static auto wired(auto& self) { return std::tie(self.shard, self.rank, self.names, self.var); }
};

bool any_has(const std::vector<ShardGenes>& shards, const std::string& name) {
  return std::ranges::any_of(shards, [&](const ShardGenes& shard) {
    return shard.var.find(name) || shard.var.index_name == name;
  });
}

}  // namespace

std::optional<Element> read_shared(const Key& key, const GeneAxis* axis, CopyContext& context) {
  const std::vector<ShardPiece>& pieces = context.input.my_pieces();
  std::mutex mutex;
  std::optional<Bytes> mine;
  if (!context.attempt(key.output, CopyContext::Pieces::first_of_shard, [&](size_t i) {
        const int shard = pieces[i].shard;
        Element element = (*pieces[i].file)->other_element(key.stored[shard]);
        if (axis != nullptr)
          to_joined_genes(element, *axis->maps[shard], axis->genes, key.part() == "varp");
        Bytes bytes = to_bytes(std::exchange(element, {}));
        const std::scoped_lock guard(mutex);
        if (mine && *mine != bytes) throw UnsupportedElement(kDisagreement);
        mine = std::move(bytes);
      })) {
    return std::nullopt;
  }
  Communicator& ranks = context.ranks;
  const auto root = static_cast<int>(ranks.min(mine ? ranks.rank() : ranks.size()));
  Bytes first = ranks.rank() == root ? std::move(*mine) : Bytes{};
  ranks.broadcast(first, root);
  if (ranks.max(ranks.rank() != root && mine && *mine != first ? 1 : 0) > 0) {
    context.left_out.add(key.output, kDisagreement);
    return std::nullopt;
  }
  return from_bytes<Element>(first);
}

JoinedTable ShardTables::joined(const InputConfig& config, const std::string& label,
                                size_t all_shards) const {
  JoinedGenes genes = join_genes(tables, config, label);
  JoinedTable table{std::move(genes.var), {}};
  for (const std::string& name : genes.disputed) table.var.erase(name);
  table.axis.genes = std::ssize(table.var.index);
  table.axis.maps.resize(all_shards);
  for (size_t i = 0; i < shards.size(); ++i) table.axis.maps[shards[i]] = genes.maps[i];
  return table;
}

std::optional<ShardTables> gather_tables(
    const std::string& key, CopyContext& context,
    const std::function<std::optional<Table>(const ShardPiece&)>& read) {
  const std::vector<ShardPiece>& pieces = context.input.my_pieces();
  ColumnPool pool;
  std::vector<TableReport> reports(pieces.size());
  if (!context.attempt(key, CopyContext::Pieces::first_of_shard, [&](size_t i) {
        std::optional<Table> var = read(pieces[i]);
        if (!var) return;
        reports[i] = {pieces[i].shard, context.ranks.rank(),
                      pool.add(Column::of_text(std::move(var->index))),
                      PooledTable::of(*var, pool)};
      })) {
    return std::nullopt;
  }
  std::erase_if(reports, [](const TableReport& report) { return report.shard < 0; });
  const std::vector<ColumnPool::Columns> columns = pool.share(context.ranks);
  ShardTables found;
  for (const TableReport& report : all_gather_values(context.ranks, std::move(reports))) {
    found.shards.push_back(report.shard);
    found.tables.push_back({context.input.shards()[report.shard].path,
                            columns[report.rank][report.names],
                            report.var.restored(columns[report.rank])});
  }
  return found;
}

std::optional<JoinedTable> join_raw_genes(CopyContext& context) {
  const auto found = gather_tables("raw", context, [](const ShardPiece& piece) {
    return std::optional(*(*piece.file)->other_element("raw/var").get<Table>());
  });
  if (!found) return std::nullopt;
  InputConfig config = context.config;
  if (!any_has(found->tables, config.var_names)) config.var_names.clear();
  if (!any_has(found->tables, config.join_on)) config.join_on.clear();
  try {
    return found->joined(config, "raw's var", context.input.shards().size());
  } catch (const UserError&) {
    context.left_out.add("raw", "too few of its genes are in every shard");
    return std::nullopt;
  }
}

}  // namespace scpipe::passthrough
