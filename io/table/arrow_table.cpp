#include "io/table/arrow_table.hpp"

#include <arrow/api.h>
#include <parquet/exception.h>

#include <cmath>

#include "core/columns.hpp"
#include "core/text.hpp"

namespace scpipe {
namespace {

using ArrowArray = std::shared_ptr<arrow::Array>;

std::string formula_escaped(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == text.npos || std::string_view("=+-@").find(text[first]) == text.npos)
    return std::string(text);
  // Signs alone, as in the genotype +/-, are text there, and one before digits is a number.
  const bool is_signed = text[first] == '+' || text[first] == '-';
  if (is_signed && (text.find_first_not_of("0123456789.", first + 1) == text.npos ||
                    text.find_first_not_of("+-/", first) == text.npos))
    return std::string(text);
  return "'" + std::string(text);
}

// Null if every row is there.
template <typename IsMissing>
std::shared_ptr<arrow::Buffer> validity(size_t rows, const IsMissing& is_missing) {
  size_t first = 0;
  while (first < rows && !is_missing(first)) ++first;
  if (first == rows) return nullptr;
  PARQUET_ASSIGN_OR_THROW(auto bits, arrow::AllocateEmptyBitmap(static_cast<int64_t>(rows)));
  for (size_t row = 0; row < rows; ++row) {
    if (!is_missing(row)) arrow::bit_util::SetBit(bits->mutable_data(), static_cast<int64_t>(row));
  }
  return bits;
}

template <typename Builder, typename ValueAt>
ArrowArray built(const Column& column, const ValueAt& value_at) {
  Builder builder;
  for (size_t row = 0; row < column.size(); ++row)
    PARQUET_THROW_NOT_OK(column.is_missing(row) ? builder.AppendNull()
                                                : builder.Append(value_at(row)));
  PARQUET_ASSIGN_OR_THROW(auto array, builder.Finish());
  return array;
}

ArrowArray numbers_of(const Column& column, bool borrows) {
  return with_type(column.values.type, [&](auto zero) -> ArrowArray {
    using T = decltype(zero);
    const std::span<const T> values = column.values.as<T>();
    const bool are_codes = column.kind == Column::Kind::categorical;
    const auto is_missing = [&](size_t row) {
      if constexpr (std::is_floating_point_v<T>) return std::isnan(values[row]);
      if constexpr (std::is_same_v<T, int32_t>) {
        if (are_codes) return values[row] < 0;
      }
      return !column.missing.empty() && column.missing[row] != 0;
    };
    const auto data = borrows
                          ? arrow::Buffer::Wrap(values.data(), values.size())
                          : arrow::Buffer::FromVector(std::vector(values.begin(), values.end()));
    return std::make_shared<typename arrow::CTypeTraits<T>::ArrayType>(
        values.size(), data, validity(values.size(), is_missing));
  });
}

ArrowArray array_of(const Column& column, bool escapes, bool borrows = true) {
  if (column.kind == Column::Kind::text) {
    return built<arrow::StringBuilder>(column, [&](size_t row) {
      return escapes ? formula_escaped(column.text[row]) : std::string(column.text[row]);
    });
  }
  if (column.is_boolean()) {
    return built<arrow::BooleanBuilder>(column,
                                        [&](size_t row) { return column.values.number(row) != 0; });
  }
  if (column.kind == Column::Kind::numeric) return numbers_of(column, borrows);
  if (column.categories->kind != Column::Kind::text)
    return array_of(pick_rows(*column.categories, column.values.as<int32_t>()), escapes, false);
  return std::make_shared<arrow::DictionaryArray>(
      arrow::dictionary(arrow::int32(), arrow::utf8(), column.ordered), numbers_of(column, true),
      array_of(*column.categories, escapes));
}

}  // namespace

std::shared_ptr<arrow::Table> as_arrow(const Table& table, bool for_spreadsheets) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const Table::Entry& entry : table.columns) {
    arrays.push_back(array_of(*entry.column, for_spreadsheets));
    fields.push_back(arrow::field(for_spreadsheets ? formula_escaped(entry.name) : entry.name,
                                  arrays.back()->type()));
  }
  return arrow::Table::Make(arrow::schema(fields), arrays);
}

}  // namespace scpipe
