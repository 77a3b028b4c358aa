#include "io/loom/loom_shard.hpp"

#include <array>

#include "io/anndata/frame_reader.hpp"
#include "io/row_sorter.hpp"
#include "io/shard_checks.hpp"
#include "io/shard_parts.hpp"
#include "io/table/name_kinds.hpp"
#include "io/tree/stored_matrix.hpp"

namespace scpipe {
namespace {

using tree::Node;
using tree::NodePtr;

// As loompy, scanpy, kb and R write them.
constexpr std::array kLoomGeneNames{"Gene",        "var_names", "gene_name", "gene_names",
                                    "gene_symbol", "Accession", "gene_id",   "index",
                                    "_index",      "rownames"};
constexpr std::array kLoomCellNames{"CellID", "obs_names", "barcode", "cell_id", "cell_names",
                                    "CellId", "index",     "_index",  "colnames"};

// Attributes with a row of numbers go to `arrays`, if there is one.
Table read_attributes(const Node& group, int64_t rows, std::span<const char* const> index_names,
                      Mapping* arrays, std::vector<std::string>& warnings) {
  Table table;
  for (const std::string& name : group.names()) {
    try {
      const NodePtr list = group.at(name);
      if (list->is_group() || list->rows() != rows)
        throw UnsupportedElement("it has the wrong shape");
      if (arrays != nullptr && list->row_size() > 1 && list->is_number()) {
        arrays->set(name, {list->read_numbers({0, rows})});
      } else {
        table.set(name, h5ad::read_column(*list, {0, rows}));
      }
    } catch (const UnsupportedElement& fault) {
      warnings.push_back(fmt::format("{}/{} is left out: {}", group.key(), name, fault.what()));
    }
  }
  const auto index = std::ranges::find_if(
      index_names, [&](const char* name) { return table.find(name) != nullptr; });
  const auto telling = std::ranges::find_if(table.columns, [](const Table::Entry& entry) {
    return what_is_named(entry.column->text) != Named::unknown;
  });
  if (index == index_names.end() && telling == table.columns.end()) {
    for (int64_t row = 0; row < rows; ++row) table.index.push_back(std::to_string(row));
    warnings.push_back(
        fmt::format("{} has no {}, so they are numbered", group.key(), index_names[0]));
    return table;
  }
  const std::string name = index != index_names.end() ? *index : telling->name;
  table.index = text_of(*table.find(name));
  table.erase(name);
  return table;
}

// The genes are its rows, so a part is a band of whole chunks down the matrix.
std::shared_ptr<MatrixSource> open_turned(tree::StoredMatrix stored, const ReadOptions& options) {
  constexpr int64_t kFewestCells = 256, kLikelyOneIn = 12;
  const bool is_chunked = !stored.chunk_shape.empty();
  const int64_t across = is_chunked ? stored.chunk_shape[1] : 16 * kFewestCells;
  const int64_t width = divide_up(kFewestCells, across) * across;
  const int64_t height = is_chunked ? stored.chunk_shape[0] : 1;
  RowSorter::Matrix matrix{.rows = stored.columns,
                           .columns = count_columns(stored.rows, stored.kept_columns),
                           .entries = stored.entries / kLikelyOneIn + 1,
                           .type = stored.type,
                           .parts = static_cast<size_t>(divide_up(stored.columns, width)),
                           .skips_rows = true};
  matrix.scan = [stored, width, height, shared = std::make_shared<tree::SharedArray>()](
                    size_t part, EntrySink& sink) {
    const auto band = static_cast<int64_t>(part);
    const Range cells{std::max(band * width, sink.rows().begin),
                      std::min((band + 1) * width, sink.rows().end)};
    if (cells.end <= cells.begin) return;
    NodePtr root;
    const auto reader =
        tree::needing(stored.path, [&] { return shared->reader(stored, "", root); });
    Buffer tile;
    for (int64_t first = 0; first < stored.rows; first += height) {
      const Range genes{first, std::min(stored.rows, first + height)};
      std::byte* values = tile.room_for(genes.size() * cells.size() * size_of(stored.type));
      tree::needing(stored.path, [&] { reader->read(genes, cells, values); });
      with_type(stored.type, [&](auto zero) {
        for (int64_t row = genes.begin; row < genes.end; ++row) {
          const auto* value = tile.as<decltype(zero)>() + (row - first) * cells.size();
          const int64_t gene = stored.number_of(row);
          for (int64_t cell = cells.begin; gene >= 0 && cell < cells.end; ++cell, ++value) {
            if (*value != zero) sink.add(cell, gene, static_cast<double>(*value));
          }
        }
      });
    }
  };
  return std::make_shared<RowSorter>(std::move(matrix), options);
}

}  // namespace

bool is_loom(const Node& root) {
  return root.has("matrix") && root.has("row_attrs") && root.has("col_attrs");
}

std::unique_ptr<Shard> open_loom(const Node& root, const ReadOptions& options) {
  const std::vector<int64_t> shape = root.at("matrix")->shape();
  if (shape.size() != 2) root.damaged("has a matrix without two axes");
  check_gene_count(shape[0], root.path());
  if (shape[1] > std::min<int64_t>(root.file_bytes(), INT32_MAX))
    root.damaged("claims more cells than it can hold");
  ShardParts parts{.format = "loom", .files = {root.path()}, .cells = shape[1]};
  std::vector<std::string> keys{"matrix"};
  if (const NodePtr layers = root.find("layers")) {
    for (const std::string& name : layers->names()) keys.push_back("layers/" + name);
  }
  for (const std::string& key : keys) {
    const NodePtr node = root.at(key);
    if (node->shape() != shape) node->damaged("hasn't the matrix's shape");
    parts.matrices.push_back(
        {key == "matrix" ? "X" : key,
         [stored = tree::StoredMatrix::dense(*node), options](const ColumnNumbers& numbers) {
           tree::StoredMatrix chosen = stored;
           chosen.kept_columns = numbers;
           return open_turned(std::move(chosen), options);
         }});
  }
  const auto genes = std::make_shared<Table>(
      read_attributes(*root.at("row_attrs"), shape[0], kLoomGeneNames, nullptr, parts.warnings));
  parts.obs =
      read_attributes(*root.at("col_attrs"), shape[1], kLoomCellNames, &parts.obsm, parts.warnings);
  if (const auto types = genes->find("feature_types")) parts.feature_types = *types;
  parts.var = [genes] { return *genes; };
  parts.cell_names = [names = std::move(parts.obs.index)](Range rows) {
    return rows_of(names, rows);
  };
  for (const char* group : {"col_graphs", "row_graphs"}) {
    if (root.has(group) && !root.at(group)->names().empty())
      parts.warnings.push_back(fmt::format("{} is left out", group));
  }
  return shard_of(std::move(parts), options);
}

}  // namespace scpipe
