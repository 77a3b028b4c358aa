#include <algorithm>
#include <limits>

#include "core/columns.hpp"
#include "io/parquet/matrix_sources.hpp"
#include "io/parquet/values.hpp"
#include "io/row_sorter.hpp"
#include "io/shard_parts.hpp"

namespace scpipe::pq {
namespace {

constexpr size_t kColumnsPerPart = 256;

// Calls visit(row, value) for what isn't zero. pandas writes NaN as null, so null is NaN.
template <typename Visit>
void scan_column(const OpenFile& file, int column, Range rows, const Visit& visit) {
  FlatReader reader(file, column, rows.begin);
  int64_t row = rows.begin;
  read_numbers(reader, file.footer->column(column), rows.size(), [&](const auto* value) {
    if (value == nullptr) {
      visit(row, std::numeric_limits<double>::quiet_NaN());
    } else if (*value != 0) {
      visit(row, static_cast<double>(*value));
    }
    ++row;
  });
}

int64_t estimate_entries(const OpenFile& file, const std::vector<int>& columns) {
  constexpr size_t kSampleColumns = 200;
  constexpr int64_t kSampleRows = 1024;
  const int64_t rows = file.footer->rows();
  const Range sample{0, std::min(rows, kSampleRows)};
  const size_t sampled = std::min(kSampleColumns, columns.size());
  int64_t found = 1;
  for (size_t i = 0; i < sampled; ++i) {
    scan_column(file, columns[i * columns.size() / sampled], sample,
                [&](int64_t, double) { ++found; });
  }
  const double density =
      static_cast<double>(found) / static_cast<double>(sampled * sample.size() + 1);
  return static_cast<int64_t>(density * static_cast<double>(rows) *
                              static_cast<double>(columns.size()));
}

}  // namespace

std::shared_ptr<MatrixSource> open_wide(const std::shared_ptr<const SourceFile>& source,
                                        const std::vector<int>& columns, Side cells,
                                        const ColumnNumbers& genes, const ReadOptions& options) {
  const OpenFile sampled = source->open();
  RowSorter::Matrix matrix{.rows = sampled.footer->rows(),
                           .columns = std::ssize(columns),
                           .entries = estimate_entries(sampled, columns),
                           .type = DType::boolean,
                           .parts = divide_up(columns.size(), kColumnsPerPart),
                           .skips_rows = true};
  for (const int column : columns) {
    matrix.type = promoted(matrix.type, declared_type(sampled.footer->column(column)));
  }
  const bool is_transposed = cells == Side::columns;
  if (is_transposed) std::swap(matrix.rows, matrix.columns);
  matrix.columns = count_columns(matrix.columns, genes);
  matrix.scan = [source, columns, genes, is_transposed](size_t part, EntrySink& sink) {
    const OpenFile file = source->open();
    const size_t end = std::min(columns.size(), (part + 1) * kColumnsPerPart);
    source->reading([&] {
      for (auto place = static_cast<int64_t>(part * kColumnsPerPart); std::cmp_less(place, end);
           ++place) {
        if (is_transposed && (place < sink.rows().begin || place >= sink.rows().end)) continue;
        const Range rows = is_transposed ? Range{0, file.footer->rows()} : sink.rows();
        scan_column(file, columns[place], rows, [&](int64_t row, double value) {
          int64_t gene = is_transposed ? row : place;
          if (genes) gene = (*genes)[gene];
          if (gene >= 0) sink.add(is_transposed ? place : row, gene, value);
        });
      }
    });
  };
  return std::make_shared<RowSorter>(std::move(matrix), options);
}

}  // namespace scpipe::pq
