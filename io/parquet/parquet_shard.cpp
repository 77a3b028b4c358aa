#include "io/parquet/parquet_shard.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "io/parquet/layout.hpp"
#include "io/parquet/matrix_sources.hpp"
#include "io/parquet/table_columns.hpp"
#include "io/shard_checks.hpp"
#include "io/shard_parts.hpp"
#include "io/table/name_kinds.hpp"

namespace scpipe {
namespace {

using pq::Layout;

class ParquetShard final : public Shard {
 public:
  ParquetShard(std::shared_ptr<const pq::SourceFile> source, const ReadOptions& options)
      : source_(std::move(source)), threads_(options.threads) {
    const pq::OpenFile file = source_->open();
    const pq::Fields fields = pq::describe_fields(*file.footer);
    const Layout layout = pq::recognise_layout(fields, options.columns, source_->path());
    kind_ = layout.kind;
    cells_ = file.footer->rows();
    names_ = layout.names;
    numbering_ = fields.index;
    obs_ = pq::TableColumns(file, layout.obs, true);
    open_matrix(layout, options);
    warnings_ = genes_->warnings;
    if (!layout.left_out.empty()) {
      warnings_.push_back(fmt::format("columns without one value for each cell are left out: {}",
                                      fmt::join(layout.left_out, ", ")));
    }
  }

  std::string format() const override {
    if (kind_ == Layout::Kind::list) return "list parquet";
    if (is_transposed_) return "wide parquet, genes as rows";
    return kind_ == Layout::Kind::wide ? "wide parquet" : "triplet parquet";
  }
  std::vector<std::filesystem::path> files() const override { return {source_->path()}; }
  int64_t cells() const override { return cells_; }
  Table var() override { return genes_->var; }
  std::shared_ptr<MatrixSource> matrix() override { return matrix_; }
  std::vector<std::string> warnings() override { return warnings_; }
  std::optional<Column> feature_types(const std::string& /*key*/) override {
    return feature_types_;
  }
  std::shared_ptr<MatrixSource> some_columns(const std::string& /*key*/,
                                             const ColumnNumbers& numbers) override {
    return open_columns_(numbers);
  }

  Table obs(Range rows) override {
    if (is_transposed_) return {};
    constexpr int64_t kRowsWorthThreads = 1 << 17;
    Table table = obs_.schema();
    if (!rows.empty() && !obs_.empty()) {
      const int threads = rows.size() < kRowsWorthThreads ? 1 : threads_;
      table = source_->reading([&] { return obs_.read(source_->open(), rows, threads); });
    }
    if (names_ && !pq::is_unnamed_index(names_->name)) table.index_name = names_->name;
    return table;
  }

  Strings cell_names(Range rows) override {
    Strings names;
    if (names_) {
      names = stored_names(rows);
    } else {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        names.push_back(kind_ == Layout::Kind::triplet || is_transposed_ ? listed_cells_[row]
                                                                         : number_of(row));
      }
    }
    check_name_lengths(names, "cell", source_->path());
    return names;
  }

 private:
  // Rows that have no names are cells, since genes would be of no use without them.
  Side side_of_wide(const Strings& across, const Table& sample, const ReadOptions& options) const {
    const auto telling = std::ranges::find_if(sample.columns, [](const Table::Entry& entry) {
      return what_is_named(text_of(*entry.column)) == Named::genes;
    });
    const Strings down =
        names_ || telling == sample.columns.end() ? sample.index : text_of(*telling->column);
    const bool has_names = !down.empty() && (!names_ || names_->kind == pq::Field::Kind::text);
    const std::string heading = has_names && options.columns.names.empty()
                                    ? (names_ ? names_->name : telling->name)
                                    : "cell";
    return require_side_of_cells(down, across, heading, options.cells, source_->path());
  }

  void open_wide(const Layout& layout, const ReadOptions& options) {
    constexpr int64_t kSampledRows = 2000;
    auto genes = std::make_shared<pq::GeneTable>();
    std::vector<int> columns;
    for (const pq::Field& field : layout.wide) {
      genes->var.index.push_back(field.name);
      columns.push_back(field.column);
    }
    const Range first{0, std::min(cells_, kSampledRows)};
    Table sample = obs(first);
    if (names_) sample.index = pq::read_as_text(source_->open(), *names_, first).text;
    const Side side = cells_ == 0 ? Side::rows : side_of_wide(genes->var.index, sample, options);
    if (side == Side::columns) transpose(genes->var);
    check_name_lengths(genes->var.index, "gene", source_->path());
    feature_types_ = feature_types_of(genes->var.index);
    if (feature_types_) genes->var.set("feature_types", *feature_types_);
    genes_ = std::move(genes);
    open_columns_ = [source = source_, columns, side, options](const ColumnNumbers& numbers) {
      return source->reading(
          [&] { return pq::open_wide(source, columns, side, numbers, options); });
    };
    matrix_ = open_columns_(nullptr);
  }

  // What was taken for the cells is the genes.
  void transpose(Table& var) {
    check_gene_count(cells_, source_->path());
    Table rows = obs({0, cells_});
    if (names_) {
      rows.index = stored_names({0, cells_});
    } else if (!rows.columns.empty()) {
      rows.index = text_of(*rows.columns[0].column);
      rows.columns.erase(rows.columns.begin());
    } else {
      throw UserError("{} has a column for each cell, but none with the genes' names; add that",
                      source_->path().string());
    }
    listed_cells_ = std::exchange(var, std::move(rows)).index;
    cells_ = std::ssize(listed_cells_);
    names_.reset();
    is_transposed_ = true;
  }

  void open_matrix(const Layout& layout, const ReadOptions& options) {
    if (kind_ == Layout::Kind::wide) return open_wide(layout, options);
    if (!options.genes.empty()) genes_ = pq::load_gene_table(options.genes, layout.genes);
    if (kind_ == Layout::Kind::triplet) {
      pq::Triplets triplets =
          pq::open_triplets(source_, layout.cells, layout.genes, layout.values, genes_, options);
      matrix_ = std::move(triplets.matrix);
      listed_cells_ = std::move(triplets.cell_names);
      genes_ = std::move(triplets.genes);
      cells_ = static_cast<int64_t>(listed_cells_.size());
      return;
    }
    if (!genes_) {
      throw UserError(
          "{} refers to its genes in the lists of '{}'; set input.genes to its gene "
          "table, such as gene_metadata.parquet",
          source_->path().string(), layout.genes.name);
    }
    matrix_ = pq::open_lists(source_, layout.genes, layout.values, genes_, threads_);
  }

  std::string number_of(int64_t row) const { return std::to_string(numbering_.number_of(row)); }

  Strings stored_names(Range rows) const {
    Column column =
        source_->reading([&] { return pq::read_as_text(source_->open(), *names_, rows); });
    if (!column.nullable) return std::move(column.text);
    const auto missing = std::find(column.missing.begin(), column.missing.end(), 1);
    throw UserError(
        "{}: row {} has no '{}' to name its cell; set input.columns.names to another column",
        source_->path().string(), rows.begin + (missing - column.missing.begin()), names_->name);
  }

  std::shared_ptr<const pq::SourceFile> source_;
  int threads_;
  Layout::Kind kind_;
  int64_t cells_;
  bool is_transposed_ = false;
  std::optional<pq::Field> names_;
  pq::PandasIndex numbering_;
  Strings listed_cells_;
  pq::TableColumns obs_;
  std::shared_ptr<const pq::GeneTable> genes_;
  std::shared_ptr<MatrixSource> matrix_;
  // Of a wide file.
  std::optional<Column> feature_types_;
  std::function<std::shared_ptr<MatrixSource>(const ColumnNumbers&)> open_columns_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::unique_ptr<Shard> open_parquet(const std::filesystem::path& path, const ReadOptions& options) {
  std::error_code ignored;
  if (std::filesystem::equivalent(path, options.genes, ignored)) {
    throw UserError(
        "{} is the gene table, and also matches the input's paths; narrow the pattern, "
        "or move the table",
        path.string());
  }
  if (!contains(options.matrix, "X")) {
    throw UserError("{} has one matrix, X, and no {}; add X to input.matrix", path.string(),
                    fmt::join(options.matrix, " or "));
  }
  const auto source = std::make_shared<const pq::SourceFile>(path);
  return source->reading([&] { return std::make_unique<ParquetShard>(source, options); });
}

}  // namespace scpipe
