#include "io/parquet/outline.hpp"

#include <algorithm>
#include <cmath>

#include "io/parquet/layout.hpp"
#include "io/parquet/list_cursor.hpp"
#include "io/parquet/table_columns.hpp"
#include "io/parquet/values.hpp"

namespace scpipe {
namespace {

bool is_parquet(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         File::open_to_read(path).has_at(0, "PAR1");
}

MatrixSample sample_triplets(const pq::OpenFile& file, int column, int64_t budget) {
  const int64_t rows = file.footer->rows();
  MatrixSample sample{.stored_values = rows, .is_whole = rows <= budget};
  pq::FlatReader reader(file, column, 0);
  pq::read_numbers(reader, file.footer->column(column), std::min(rows, budget),
                   [&](const auto* value) {
                     sample.note(value != nullptr ? static_cast<double>(*value) : std::nan(""));
                   });
  return sample;
}

MatrixSample sample_lists(const pq::OpenFile& file, int column, int64_t budget) {
  MatrixSample sample{.stored_values = 0, .is_whole = true};
  const pq::IdMap no_places;
  for (int group = 0; group < file.footer->groups(); ++group) {
    *sample.stored_values += file.footer->chunk(group, column)->num_values();
    std::optional<pq::ListCursor> cursor;
    for (int64_t left = file.footer->rows_of(group).size(); left > 0 && sample.is_whole; --left) {
      sample.is_whole = budget > 0;
      if (!sample.is_whole) break;
      if (!cursor) cursor.emplace(file, group, column, no_places);
      const TypedSpan list = cursor->next().elements;
      budget -= static_cast<int64_t>(list.size) + 1;
      with_type(list.type, [&](auto zero) {
        const auto values = list.as<decltype(zero)>();
        for (size_t i = 0; i < values.size(); ++i) {
          const auto value = static_cast<double>(values[i]);
          if (i > 0 || !(value < 0)) sample.note(value);  // a negative first one is a marker
        }
      });
    }
  }
  return sample;
}

}  // namespace

std::optional<ParquetOutline> outline_parquet(const std::filesystem::path& path, int64_t budget) {
  constexpr int64_t kObsRows = 10'000;
  if (!is_parquet(path)) return std::nullopt;
  const pq::SourceFile source(path);
  return source.reading([&]() -> std::optional<ParquetOutline> {
    const pq::OpenFile file = source.open();
    const pq::Layout layout = pq::recognise_layout(pq::describe_fields(*file.footer), {}, path);
    if (layout.kind == pq::Layout::Kind::wide) return std::nullopt;
    const int column = layout.values.column;
    const DType type = pq::declared_type(file.footer->column(column));
    if (layout.kind == pq::Layout::Kind::triplet) {
      return ParquetOutline{"triplet parquet", {}, type, sample_triplets(file, column, budget)};
    }
    const pq::TableColumns obs(file, layout.obs, true);
    const Range rows{0, std::min({file.footer->rows(), kObsRows, budget})};
    return ParquetOutline{"list parquet", file.footer->rows(), type,
                          sample_lists(file, column, budget),
                          rows.empty() || obs.empty() ? obs.schema() : obs.read(file, rows, 1)};
  });
}

}  // namespace scpipe
