#include <algorithm>
#include <limits>

#include "core/columns.hpp"
#include "core/parallel.hpp"
#include "io/parquet/matrix_sources.hpp"
#include "io/parquet/values.hpp"
#include "io/row_sorter.hpp"
#include "io/shard_checks.hpp"

namespace scpipe::pq {
namespace {

constexpr int64_t kRowsPerPart = 1 << 22;

// Reads a column of cell or gene ids.
class IdReader {
 public:
  IdReader(const SourceFile& source, const OpenFile& file, const Field& field, int64_t first_row)
      : source_(source),
        field_(field),
        column_(file.footer->column(field.column)),
        reader_(file, field.column, first_row),
        row_(first_row) {}

  // Calls `visit` with an int64_t or a string_view for each of the next rows.
  template <typename Visit>
  void read(int64_t rows, const Visit& visit) {
    if (field_.kind == Field::Kind::text) {
      reader_.read<parquet::ByteArray>(rows, [&](const parquet::ByteArray* text) {
        if (text == nullptr) fail();
        visit(as_text(*text));
        ++row_;
      });
    } else {
      read_numbers(reader_, column_, rows, [&](const auto* number) {
        const int64_t id = number != nullptr ? as_id(*number) : kNoId;
        if (id == kNoId) fail();
        visit(id);
        ++row_;
      });
    }
  }

 private:
  [[noreturn]] void fail() const {
    throw UserError("{}: row {} has no name or whole number in '{}'; remove such rows",
                    source_.path().string(), row_, field_.name);
  }

  const SourceFile& source_;
  const Field& field_;
  const parquet::ColumnDescriptor& column_;
  FlatReader reader_;
  int64_t row_;
};

Range rows_of_part(const Footer& footer, size_t part) {
  const int64_t first = static_cast<int64_t>(part) * kRowsPerPart;
  return {first, std::min(footer.rows(), first + kRowsPerPart)};
}

size_t count_parts(const Footer& footer) {
  return divide_up(footer.rows(), kRowsPerPart);
}

struct DistinctIds {
  IdMap seen;
  std::vector<int64_t> numbers;
  Strings texts;

  void add(int64_t id) {
    if ((numbers.empty() || numbers.back() != id) && seen.add(id, 0)) numbers.push_back(id);
  }
  void add(std::string_view id) {
    if (seen.add(id, 0)) texts.push_back(id);
  }
};

// The ids that occur, in an order that doesn't depend on that of the rows.
Strings collect_ids(const SourceFile& source, const OpenFile& file, const Field& field, int threads,
                    IdMap& places) {
  std::vector<DistinctIds> found(threads);
  parallel_for(count_parts(*file.footer), threads, [&](size_t part, int worker) {
    const Range rows = rows_of_part(*file.footer, part);
    IdReader(source, file, field, rows.begin).read(rows.size(), [&](auto id) {
      found[worker].add(id);
    });
  });
  DistinctIds& all = found[0];
  for (size_t worker = 1; worker < found.size(); ++worker) {
    for (const int64_t id : found[worker].numbers) all.add(id);
    for (size_t i = 0; i < found[worker].texts.size(); ++i) all.add(found[worker].texts[i]);
  }
  Strings names = distinct_values(Column::of_text(std::move(all.texts))).text;
  for (size_t i = 0; i < names.size(); ++i) places.add(names[i], static_cast<int32_t>(i));
  std::ranges::sort(all.numbers);
  for (const int64_t id : all.numbers) {
    places.add(id, static_cast<int32_t>(names.size()));
    names.push_back(std::to_string(id));
  }
  return names;
}

struct Scan {
  std::shared_ptr<const SourceFile> source;
  Field cells, genes, values;
  std::shared_ptr<const IdMap> cell_places;
  std::shared_ptr<const GeneTable> table;

  void operator()(size_t part, EntrySink& sink) const {
    const OpenFile file = source->open();
    source->reading([&] { read(file, rows_of_part(*file.footer, part), sink); });
  }

  void read(const OpenFile& file, Range rows, EntrySink& sink) const {
    IdReader cell_reader(*source, file, cells, rows.begin);
    IdReader gene_reader(*source, file, genes, rows.begin);
    FlatReader value_reader(file, values.column, rows.begin);
    std::vector<int32_t> batch_cells, batch_genes;
    for (int64_t row = rows.begin; row < rows.end; row += kBatchLevels) {
      const int64_t count = std::min(kBatchLevels, rows.end - row);
      batch_cells.clear();
      batch_genes.clear();
      cell_reader.read(count, [&](auto id) { batch_cells.push_back(cell_places->find(id)); });
      gene_reader.read(count, [&](auto id) {
        batch_genes.push_back(table->places.find(id));
        if (batch_genes.back() >= 0) return;
        throw UserError("{} has the gene {}, which is not in {}; set input.genes to its own table",
                        source->path().string(), id, table->path.string());
      });
      size_t i = 0;
      read_numbers(value_reader, file.footer->column(values.column), count, [&](const auto* value) {
        sink.add(batch_cells[i], batch_genes[i],
                 value != nullptr ? static_cast<double>(*value)
                                  : std::numeric_limits<double>::quiet_NaN());
        ++i;
      });
    }
  }
};

}  // namespace

Triplets open_triplets(const std::shared_ptr<const SourceFile>& source, const Field& cells,
                       const Field& genes, const Field& values,
                       std::shared_ptr<const GeneTable> table, const ReadOptions& options) {
  const OpenFile file = source->open();
  if (!table) {
    auto own = std::make_shared<GeneTable>();
    own->var.index = collect_ids(*source, file, genes, options.threads, own->places);
    check_gene_count(static_cast<int64_t>(own->var.index.size()), source->path());
    check_name_lengths(own->var.index, "gene", source->path());
    if (genes.kind != Field::Kind::text) {
      own->warnings.emplace_back(
          "its genes are named by their numbers; input.genes gives them names");
    }
    table = std::move(own);
  }
  auto cell_places = std::make_shared<IdMap>();
  Strings names = collect_ids(*source, file, cells, options.threads, *cell_places);
  RowSorter::Matrix matrix{.rows = static_cast<int64_t>(names.size()),
                           .columns = static_cast<int64_t>(table->var.index.size()),
                           .entries = file.footer->rows(),
                           .type = declared_type(file.footer->column(values.column)),
                           .parts = count_parts(*file.footer),
                           .scan = Scan{source, cells, genes, values, cell_places, table}};
  return {std::make_shared<RowSorter>(std::move(matrix), options), std::move(names),
          std::move(table)};
}

}  // namespace scpipe::pq
