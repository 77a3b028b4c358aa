#include "io/makers/cell_tables.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "io/files/listing.hpp"
#include "io/shard_parts.hpp"
#include "io/shard_wrapper.hpp"
#include "io/table/column_types.hpp"
#include "io/table_file.hpp"

namespace scpipe {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

struct CellTable {
  Words matrices;  // one of these is in the matrix's name, and what is before it in the table's too
  Words tables;    // the first that is there; each may end in .gz
  Words keys;      // joined by '_', they are the cell's name; none for the first column
  Words position;
  bool keeps_position = true;  // as columns too
};

const std::vector<CellTable>& cell_tables() {
  static const std::vector<CellTable> all{
      {{"filtered_feature_bc_matrix", "raw_feature_bc_matrix", "raw_probe_bc_matrix", "matrix.mtx"},
       {"spatial/tissue_positions.parquet", "spatial/tissue_positions.csv",
        "spatial/tissue_positions_list.csv", "tissue_positions.parquet", "tissue_positions.csv",
        "tissue_positions_list.csv"},
       {"barcode"},
       {"pxl_col_in_fullres", "pxl_row_in_fullres"},
       false},
      {{"cell_feature_matrix"},
       {"cells.parquet", "cells.csv"},
       {"cell_id"},
       {"x_centroid", "y_centroid"}},
      {{"exprMat_file"},
       {"metadata_file.csv"},
       {"cell_ID", "fov"},
       {"CenterX_global_px", "CenterY_global_px"}},
      {{"cell_by_gene"}, {"cell_metadata.csv"}, {}, {"center_x", "center_y"}}};
  return all;
}

// Space Ranger 1 writes no header.
Table read_positions_list(const fs::path& path) {
  const Words names{"barcode",   "in_tissue",          "array_row",
                    "array_col", "pxl_row_in_fullres", "pxl_col_in_fullres"};
  std::vector<Strings> columns(names.size());
  for (const Words& row : read_list(path)) {
    if (row.size() != names.size()) {
      throw UserError("{} has a line with {} fields, and should have {}; copy or download it again",
                      path.string(), row.size(), names.size());
    }
    for (size_t i = 0; i < row.size() && row[0] != names[0]; ++i) columns[i].push_back(row[i]);
  }
  Table table;
  for (size_t i = 0; i < names.size(); ++i) table.set(names[i], text_column(std::move(columns[i])));
  Words ignored;
  infer_types(table, {names[0]}, ',', ignored);
  return table;
}

class WithCellTable final : public ShardWrapper {
 public:
  WithCellTable(std::unique_ptr<Shard> shard, fs::path file, const CellTable& kind)
      : ShardWrapper(std::move(shard)), file_(std::move(file)) {
    const bool is_list = file_.filename().native().find("positions_list") != std::string::npos;
    Words keys = kind.keys.empty() ? Words{"EntityID", "Unnamed: 0", "cell"} : kind.keys;
    Table table = is_list ? read_positions_list(file_) : read_table(file_, keys);
    if (kind.keys.empty() && !table.columns.empty()) keys = {table.columns[0].name};
    const std::vector<int32_t> places = places_of(cell_names({0, cells()}), names_in(table, keys));
    if (const int64_t absent = std::ranges::count(places, -1); absent > 0) {
      warning_ =
          fmt::format("{} lacks {} of the {}, whose positions are missing",
                      file_.filename().string(), with_commas(absent), plural(cells(), "cell"));
    }
    if (keys.size() == 1) table.erase(keys[0]);
    table_ = rows_of(table, places);
    positions_ = Array::zeros(DType::f64, {cells(), 2});
    for (size_t axis = 0; axis < 2; ++axis) {
      const std::shared_ptr<Column> column = needed(table_, kind.position[axis]);
      if (column->kind != Column::Kind::numeric) {
        throw UserError("{}: {} holds text; copy or download it again", file_.string(),
                        kind.position[axis]);
      }
      for (int64_t cell = 0; cell < cells(); ++cell) {
        positions_.as<double>()[2 * cell + axis] =
            column->is_missing(cell) ? NAN : column->values.number(cell);
      }
      if (!kind.keeps_position) table_.erase(kind.position[axis]);
    }
  }

  std::vector<fs::path> files() const override { return with(inner_->files(), file_); }
  Words other_keys() override { return with(inner_->other_keys(), std::string(kKey)); }
  Words warnings() override {
    return warning_.empty() ? inner_->warnings() : with(inner_->warnings(), warning_);
  }

  Table obs(Range rows) override {
    Table table = inner_->obs(rows);
    for (const Table::Entry& entry : rows_of(table_, numbers_of_rows(rows)).columns) {
      if (!table.find(entry.name)) table.columns.push_back(entry);
    }
    return table;
  }

  Element other_rows(const std::string& key, Range rows) override {
    if (key != kKey) return inner_->other_rows(key, rows);
    Array part = Array::zeros(DType::f64, {rows.size(), 2});
    std::copy_n(positions_.as<double>().begin() + 2 * rows.begin, part.size(),
                part.as<double>().begin());
    return {std::move(part)};
  }

 private:
  static constexpr const char* kKey = "obsm/spatial";

  template <typename T>
  static std::vector<T> with(std::vector<T> list, const T& more) {
    list.push_back(more);
    return list;
  }

  std::shared_ptr<Column> needed(const Table& table, const std::string& name) const {
    if (auto column = table.find(name)) return column;
    throw UserError(
        "{} has no column '{}'; copy or download it again, or move it away to do without it",
        file_.string(), name);
  }

  Strings names_in(const Table& table, const Words& keys) const {
    const auto parts =
        mapped(keys, [&](const std::string& key) { return text_of(*needed(table, key)); });
    Strings names;
    for (size_t row = 0; row < parts[0].size(); ++row) {
      names.push_back(fmt::format(
          "{}", fmt::join(mapped(parts, [&](const Strings& part) { return part[row]; }), "_")));
    }
    return names;
  }

  fs::path file_;
  Table table_;
  Array positions_;
  std::string warning_;
};

// 10x's downloads have a prefix, which the unpacked `spatial` lacks. All slides have the same
// barcodes, so nothing else would show that a table is another sample's.
bool is_only_sample(const fs::path& matrix, const std::string& prefix, const CellTable& kind) {
  return std::ranges::all_of(
      list_folder(fs::absolute(matrix).parent_path()), [&](const std::string& name) {
        return std::ranges::all_of(kind.matrices, [&](const std::string& word) {
          return name.find(word) == name.npos || name.substr(0, name.find(word)) == prefix;
        });
      });
}

}  // namespace

std::unique_ptr<Shard> with_cell_table(std::unique_ptr<Shard> shard, const fs::path& path) {
  const fs::path matrix = path.has_filename() ? path : path.parent_path();
  const std::string name = matrix.filename();
  for (const CellTable& kind : cell_tables()) {
    const auto word = std::ranges::find_if(
        kind.matrices, [&](const std::string& one) { return name.find(one) != name.npos; });
    if (word == kind.matrices.end() || contains(shard->other_keys(), "obsm/spatial")) continue;
    const std::string own = name.substr(0, name.find(*word));
    for (const bool has_prefix : {true, false}) {
      for (const std::string& table : kind.tables) {
        for (const char* ending : {"", ".gz"}) {
          const fs::path file = matrix.parent_path() / ((has_prefix ? own : "") + table + ending);
          std::error_code ignored;
          if (fs::is_regular_file(file, ignored) &&
              (has_prefix || is_only_sample(matrix, own, kind)))
            return std::make_unique<WithCellTable>(std::move(shard), file, kind);
        }
      }
    }
  }
  return shard;
}

}  // namespace scpipe
