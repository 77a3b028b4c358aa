#include "io/table/dense_shard.hpp"

#include <array>
#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/row_sorter.hpp"
#include "io/shard_checks.hpp"
#include "io/shard_parts.hpp"
#include "io/table/column_types.hpp"
#include "io/table/dense_text.hpp"
#include "io/table/name_kinds.hpp"

namespace scpipe::dense {
namespace {

Strings headings_of_values(const Layout& layout) {
  Strings names;
  for (size_t field = 0; field < layout.headings.size(); ++field) {
    if (layout.is_label[field] == 0) names.push_back(layout.headings[field]);
  }
  return names;
}

bool is_cosmx(const Layout& layout) {
  const auto first = std::span(layout.headings).first(layout.fields_to_last_label);
  return contains(first, "fov") && contains(first, "cell_ID");
}

// A spreadsheet has turned MARCH1 into 1-Mar, or Mar-01.
bool is_date(std::string_view name) {
  const std::string lower = lower_case(name);
  return name.size() <= 6 &&
         std::ranges::any_of(std::array{"mar", "sep", "dec", "oct"}, [&](const char* month) {
           return (is_digit(name[0]) && lower.ends_with(std::string("-") + month)) ||
                  (is_digit(name.back()) && lower.starts_with(std::string(month) + "-"));
         });
}

// The labels as a table with an index. Of ids and symbols, the symbols name the genes.
Table named_rows(Table labels, int64_t rows, const std::string& given,
                 const std::filesystem::path& path) {
  auto chosen = std::ranges::find(labels.columns, given, &Table::Entry::name);
  if (!given.empty() && chosen == labels.columns.end()) {
    throw UserError("{} has no column '{}' of names, which input.columns.names asks for; {}",
                    path.string(), given, suggest(given, labels.names()));
  }
  const auto holds_ids = [](const Table::Entry& entry) {
    return entry.column->size() > 0 && is_ensembl_id(entry.column->text[0]);
  };
  if (given.empty()) {
    chosen = std::ranges::find_if(labels.columns, [&](const Table::Entry& entry) {
      return what_is_named(entry.column->text) != Named::unknown && !holds_ids(entry);
    });
    if (chosen == labels.columns.end()) chosen = std::ranges::find_if(labels.columns, holds_ids);
    if (chosen == labels.columns.end()) chosen = labels.columns.begin();
  }
  if (chosen == labels.columns.end()) {
    for (int64_t row = 0; row < rows; ++row) labels.index.push_back(std::to_string(row));
    return labels;
  }
  labels.index_name = chosen->name;
  labels.index = std::move(chosen->column->text);
  labels.columns.erase(chosen);
  if (const auto ids = std::ranges::find_if(labels.columns, holds_ids); ids != labels.columns.end())
    ids->name = "gene_ids";
  std::erase_if(labels.columns, [](const Table::Entry& entry) { return entry.name.empty(); });
  return labels;
}

// Cells are numbered within each field of view, and number 0 has what lies in no cell. Returns
// each row's cell, or -1.
std::vector<int32_t> name_cosmx_cells(Table& labels) {
  const Strings &views = labels.find("fov")->text, &ids = labels.find("cell_ID")->text;
  std::vector<int32_t> cell_of;
  Mask is_cell;
  int32_t next = 0;
  for (size_t row = 0; row < ids.size(); ++row) {
    labels.index.push_back(fmt::format("{}_{}", ids[row], views[row]));
    is_cell.push_back(ids[row] == "0" ? 0 : 1);
    cell_of.push_back(ids[row] == "0" ? -1 : next++);
  }
  labels.keep_rows(is_cell);
  return cell_of;
}

struct Scan {
  std::shared_ptr<const Text> text;
  bool cells_are_rows = false;
  ColumnNumbers cell_of_row;  // null if each is a cell
  ColumnNumbers gene_numbers;

  void operator()(size_t part, EntrySink& sink) const {
    const Range rows = cells_are_rows && !cell_of_row ? sink.rows() : Range{0, text->rows()};
    text->scan(part, rows, [&](int64_t row, std::span<const Value> values) {
      if (cell_of_row) row = (*cell_of_row)[row];
      for (const auto [column, number] : values) {
        const int64_t feature = cells_are_rows ? column : row;
        const int64_t gene = gene_numbers ? (*gene_numbers)[feature] : feature;
        if (gene >= 0) sink.add(cells_are_rows ? row : column, gene, number);
      }
    });
  }
};

// From a few parts that are spread over the file.
int64_t estimate_entries(const Text& text) {
  const size_t sampled = std::min<size_t>(text.parts(), 3);
  double rows = 0, entries = 0;
  for (size_t i = 0; i < sampled; ++i) {
    text.scan(i * text.parts() / sampled, {0, text.rows()},
              [&](int64_t, std::span<const Value> values) {
                ++rows;
                entries += static_cast<double>(values.size());
              });
  }
  return std::llround(entries / std::max(rows, 1.0) * static_cast<double>(text.rows()));
}

}  // namespace

bool looks_like_counts(const std::filesystem::path& path) {
  constexpr size_t kManyColumns = 50;
  const auto start = Text::peek(path);
  if (!start) return false;
  const auto& [layout, rows] = *start;
  const Strings columns = headings_of_values(layout);
  const std::string name = path.filename();
  if (is_cosmx(layout)) return name.find("exprMat") != name.npos;
  // Cell Ranger's loadings have a column for each gene.
  if (layout.headings[0] == "PC") return false;
  const Named across = what_is_named(columns);
  // A table of markers has genes as rows too, and one of components has cells.
  const bool are_genes_down =
      what_is_named(rows) == Named::genes || what_is_headed(layout.headings[0]) == Named::genes;
  const bool is_of_statistics = columns.characters().find("old change") != std::string::npos;
  return across != Named::unknown || name.find("cell_by_gene") != name.npos ||
         name.find("MolsPerCell") != name.npos ||
         (are_genes_down && columns.size() >= kManyColumns && !is_of_statistics);
}

std::unique_ptr<Shard> open_table(const std::filesystem::path& path, const ReadOptions& options) {
  const auto text = std::make_shared<Text>(path, options);
  const Layout& layout = text->layout();
  Table down = text->take_labels();
  Table across{.index = headings_of_values(layout)};
  Scan scan{text, true};
  if (is_cosmx(layout)) {
    scan.cell_of_row = std::make_shared<std::vector<int32_t>>(name_cosmx_cells(down));
  } else {
    const bool has_names = !down.columns.empty();
    down = named_rows(std::move(down), text->rows(), options.columns.names, path);
    const std::string heading = has_names ? std::exchange(down.index_name, "") : "cell";
    scan.cells_are_rows =
        require_side_of_cells(down.index, across.index, heading, options.cells, path) == Side::rows;
    if (!scan.cells_are_rows && !has_names) {
      throw UserError("{} has a column for each cell, but none with the genes' names; add that",
                      path.string());
    }
  }
  ShardParts parts{.format = scan.cells_are_rows ? "table, cells as rows" : "table, genes as rows",
                   .files = {path}};
  for (Table::Entry& entry : down.columns)
    *entry.column = text_column(std::move(entry.column->text));
  infer_types(down, {"gene_ids"}, layout.separator, parts.warnings);
  const auto cells = std::make_shared<Table>(std::move(scan.cells_are_rows ? down : across));
  const auto genes = std::make_shared<Table>(std::move(scan.cells_are_rows ? across : down));
  check_gene_count(std::ssize(genes->index), path);
  for (size_t gene = 0; gene < genes->index.size(); ++gene) {
    if (genes->index[gene].empty() || !is_date(genes->index[gene])) continue;
    parts.warnings.push_back(fmt::format(
        "a spreadsheet has turned genes into dates, such as '{}'; they keep those names",
        genes->index[gene]));
    break;
  }
  for (size_t cell = 0; cell < cells->index.size(); ++cell) {
    if (!is_summary(cells->index[cell])) continue;
    throw UserError("{} has a {} '{}', which sums up the cells and is none itself; remove it",
                    path.string(), scan.cells_are_rows ? "row" : "column", cells->index[cell]);
  }
  parts.feature_types = feature_types_of(genes->index);
  if (parts.feature_types) genes->set("feature_types", *parts.feature_types);
  parts.cells = std::ssize(cells->index);
  parts.obs.columns = cells->columns;
  parts.var = [genes] { return *genes; };
  parts.cell_names = [cells](Range rows) { return rows_of(cells->index, rows); };
  const RowSorter::Matrix matrix{.rows = parts.cells,
                                 .columns = std::ssize(genes->index),
                                 .entries = estimate_entries(*text),
                                 .parts = text->parts(),
                                 .skips_rows = scan.cells_are_rows && !scan.cell_of_row};
  parts.matrices.push_back(
      {"X", [matrix, scan, options](const ColumnNumbers& numbers) {
         RowSorter::Matrix chosen = matrix;
         chosen.columns = count_columns(matrix.columns, numbers);
         chosen.scan = Scan{scan.text, scan.cells_are_rows, scan.cell_of_row, numbers};
         return std::make_shared<RowSorter>(std::move(chosen), options);
       }});
  return shard_of(std::move(parts), options);
}

}  // namespace scpipe::dense
