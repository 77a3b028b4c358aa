#include "io/parquet/table_columns.hpp"

#include <parquet/column_page.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <cstring>

#include "core/columns.hpp"
#include "core/log.hpp"
#include "core/parallel.hpp"
#include "io/parquet/id_map.hpp"
#include "io/parquet/pages.hpp"
#include "io/parquet/values.hpp"

namespace scpipe::pq {
namespace {

constexpr int64_t kMostInferredCategories = 1 << 17;

bool holds_numbers(const Field& field, const parquet::ColumnDescriptor& column) {
  return field.is_number() || decoded_type(column) == DType::boolean;
}

bool has_nulls(const OpenFile& file, const Field& field) {
  const parquet::ColumnDescriptor& column = file.footer->column(field.column);
  bool found = false;
  for (int group = 0; group < file.footer->groups() && column.max_definition_level() > 0 && !found;
       ++group) {
    const auto chunk = file.footer->chunk(group, field.column);
    const auto statistics = chunk->encoded_statistics();
    if (statistics && statistics->has_null_count) {
      found = statistics->null_count > 0;
      continue;
    }
    const Range rows = file.footer->rows_of(group);
    FlatReader reader(file, field.column, rows.begin);
    if (holds_numbers(field, column)) {
      read_numbers(reader, column, rows.size(),
                   [&](const auto* value) { found |= value == nullptr; });
    } else {
      read_texts(reader, column, rows.size(), [&](auto text) { found |= !text; });
    }
  }
  return found;
}

bool uses_only_its_dictionary(const parquet::ColumnChunkMetaData& chunk) {
  const auto& pages = chunk.encoding_stats();
  return !pages.empty() && std::ranges::all_of(pages, [](const auto& kind) {
    return kind.page_type == parquet::PageType::DICTIONARY_PAGE ||
           kind.encoding == parquet::Encoding::RLE_DICTIONARY ||
           kind.encoding == parquet::Encoding::PLAIN_DICTIONARY;
  });
}

// The texts in a chunk's dictionary page, if it has one. Each follows its four-byte length.
void read_dictionary(const OpenFile& file, int group, int column,
                     const std::function<void(std::string_view)>& visit) {
  const auto pages = open_pages(file, group, column, [](const auto&) { return true; });
  const std::shared_ptr<parquet::Page> page = pages->NextPage();
  if (!page || page->type() != parquet::PageType::DICTIONARY_PAGE) return;
  std::string_view rest(reinterpret_cast<const char*>(page->data()), page->size());
  for (int32_t left = static_cast<parquet::DictionaryPage&>(*page).num_values(); left > 0; --left) {
    uint32_t size = 0;
    if (rest.size() >= sizeof(size)) std::memcpy(&size, rest.data(), sizeof(size));
    if (rest.size() < sizeof(size) + size) fail_as_corrupt("a dictionary page ends too soon");
    visit(rest.substr(sizeof(size), size));
    rest.remove_prefix(sizeof(size) + size);
  }
}

// The column's distinct texts in the order of its dictionaries, unless there are more than `most`.
std::optional<Strings> distinct_texts(const OpenFile& file, const Field& field, int64_t most) {
  const parquet::ColumnDescriptor& column = file.footer->column(field.column);
  Strings texts;
  IdMap seen;
  const auto too_many = [&] { return static_cast<int64_t>(texts.size()) > most; };
  const auto add = [&](std::optional<std::string_view> text) {
    if (text && !too_many() && seen.add(*text, 0)) texts.push_back(*text);
  };
  for (int group = 0; group < file.footer->groups() && !too_many(); ++group) {
    const Range rows = file.footer->rows_of(group);
    if (rows.empty()) continue;
    if (holds_text(column)) {
      read_dictionary(file, group, field.column, add);
      if (uses_only_its_dictionary(*file.footer->chunk(group, field.column))) continue;
    }
    FlatReader reader(file, field.column, rows.begin);
    for (int64_t row = rows.begin; row < rows.end && !too_many(); row += kBatchLevels) {
      read_texts(reader, column, std::min(kBatchLevels, rows.end - row), add);
    }
  }
  if (too_many()) return std::nullopt;
  return texts;
}

Column schema_of(const OpenFile& file, const Field& field, bool compact) {
  const parquet::ColumnDescriptor& column = file.footer->column(field.column);
  if (holds_numbers(field, column)) {
    Column schema = Column::numeric(Array::zeros(declared_type(column), {0}));
    schema.nullable = !is_float(schema.values.type) && has_nulls(file, field);
    return schema;
  }
  const bool declared = field.is_categorical || column.logical_type()->is_null();
  if (declared || compact) {
    const int64_t most =
        declared ? INT32_MAX : std::min(file.footer->rows() / 2, kMostInferredCategories);
    if (std::optional<Strings> texts = distinct_texts(file, field, most)) {
      Column categories = Column::of_text(std::move(*texts));
      // The declared order of categories is stored only in dictionary pages.
      const bool has_order = declared && file.footer->groups() > 0 &&
                             file.footer->chunk(0, field.column)->has_dictionary_page();
      Column schema =
          Column::categorical(Array::zeros(DType::i32, {0}),
                              has_order ? std::move(categories) : distinct_values(categories));
      schema.ordered = field.is_ordered && has_order;
      return schema;
    }
  }
  return {.kind = Column::Kind::text, .nullable = has_nulls(file, field)};
}

void read_codes(FlatReader& reader, const parquet::ColumnDescriptor& stored, int64_t rows,
                Column& column) {
  const Strings& categories = column.categories->text;
  IdMap codes;
  for (size_t code = 0; code < categories.size(); ++code)
    codes.add(categories[code], static_cast<int32_t>(code));
  column.values = Array::zeros(DType::i32, {rows});
  int32_t* to = column.values.as<int32_t>().data();
  int32_t last = -1;
  read_texts(reader, stored, rows, [&](std::optional<std::string_view> text) {
    if (text && (last < 0 || categories[last] != *text)) last = codes.find(*text);
    if (text && last < 0) fail_as_corrupt("a value is not in its column's dictionary");
    *to++ = text ? last : -1;
  });
}

// `column` is its schema.
Column read_column(const OpenFile& file, int index, Range rows, Column column) {
  const parquet::ColumnDescriptor& stored = file.footer->column(index);
  FlatReader reader(file, index, rows.begin);
  if (column.nullable) column.missing.resize(rows.size());
  const auto mark_missing = [&](size_t row) {
    if (!column.nullable) fail_as_corrupt("a column has missing values that its footer denies");
    column.missing[row] = 1;
  };
  if (column.kind == Column::Kind::categorical) {
    read_codes(reader, stored, rows.size(), column);
  } else if (column.kind == Column::Kind::text) {
    read_texts(reader, stored, rows.size(), [&](std::optional<std::string_view> text) {
      if (!text) mark_missing(column.text.size());
      column.text.push_back(text.value_or(""));
    });
  } else {
    // Decoded as it comes, and narrowed to the declared type in a second step.
    const DType declared = column.values.type;
    Array decoded = Array::zeros(decoded_type(stored).value_or(DType::f64), {rows.size()});
    size_t row = 0;
    read_numbers(reader, stored, rows.size(), [&]<typename T>(const T* value) {
      if (value == nullptr && !std::is_floating_point_v<T>) mark_missing(row);
      reinterpret_cast<T*>(decoded.bytes.data())[row++] =
          value != nullptr ? *value : std::numeric_limits<T>::quiet_NaN();
    });
    ColumnAppender narrowed(Column::numeric(column.values));
    if (decoded.type != declared) narrowed.append(Column::numeric(decoded));
    column.values = decoded.type == declared ? std::move(decoded) : narrowed.finish().values;
  }
  return column;
}

}  // namespace

TableColumns::TableColumns(const OpenFile& file, const std::vector<Field>& fields, bool compact) {
  for (const Field& field : fields) {
    std::string name = field.name;
    for (int repeat = 1; schema_.find(name); ++repeat)
      name = fmt::format("{}.{}", field.name, repeat);
    schema_.set(name, schema_of(file, field, compact));
    columns_.push_back(field.column);
  }
}

Table TableColumns::read(const OpenFile& file, Range rows, int threads) const {
  Table table = schema_;
  parallel_for(columns_.size(), threads, [&](size_t i, int) {
    std::shared_ptr<Column>& column = table.columns[i].column;
    column = std::make_shared<Column>(read_column(file, columns_[i], rows, *column));
  });
  return table;
}

Column read_as_text(const OpenFile& file, const Field& field, Range rows) {
  const parquet::ColumnDescriptor& stored = file.footer->column(field.column);
  Column text{.kind = Column::Kind::text, .nullable = true};
  if (holds_numbers(field, stored)) {
    Column numbers = Column::numeric(Array::zeros(declared_type(stored), {0}));
    numbers.nullable = !is_float(numbers.values.type);
    ColumnAppender converter(std::move(text));
    converter.append(read_column(file, field.column, rows, std::move(numbers)));
    text = converter.finish();
  } else {
    text = read_column(file, field.column, rows, std::move(text));
  }
  text.nullable = count_kept(text.missing) > 0;
  if (!text.nullable) text.missing = {};
  return text;
}

Table read_whole_table(const std::filesystem::path& path,
                       const std::vector<std::string>& text_columns) {
  const SourceFile source(path);
  return source.reading([&] {
    const OpenFile file = source.open();
    const Fields fields = describe_fields(*file.footer);
    const Range rows{0, file.footer->rows()};
    const auto is_text = [&](const std::string& name) { return contains(text_columns, name); };
    std::vector<Field> flat;
    for (const Field& field : fields.all) {
      if (field.shape == Field::Shape::flat) {
        flat.push_back(field);
      } else {
        log::warn("{}: column '{}' holds lists, and is left out", path.string(), field.name);
      }
    }
    Table table = TableColumns(file, flat, false).read(file, rows, 1);
    for (size_t i = 0; i < flat.size(); ++i) {
      if (is_text(flat[i].name)) *table.columns[i].column = read_as_text(file, flat[i], rows);
    }
    // pandas doesn't store an index of evenly spaced numbers, even one with a name.
    const std::string& name = fields.index.range_name;
    if (!name.empty() && !table.find(name)) {
      std::vector<int64_t> numbers(rows.size());
      for (int64_t row = 0; row < rows.end; ++row) numbers[row] = fields.index.number_of(row);
      ColumnAppender column(is_text(name) ? Column::of_text({})
                                          : Column::numeric(Array::zeros(DType::i64, {0})));
      column.append(Column::numeric(Array::of(numbers)));
      table.set(name, column.finish());
    }
    return table;
  });
}

}  // namespace scpipe::pq
