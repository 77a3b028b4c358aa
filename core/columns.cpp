#include "core/columns.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <unordered_set>

#include "core/text.hpp"

namespace scpipe {
namespace {

using Kind = Column::Kind;

bool is_signed(DType type) {
  return type >= DType::i8 && type <= DType::i64;
}

// Removes the run of digits or of other letters that `text` starts with, and returns it.
std::string_view take_run(std::string_view& text, bool digits) {
  size_t size = 0;
  while (size < text.size() && is_digit(text[size]) == digits) ++size;
  std::string_view run = text.substr(0, size);
  text.remove_prefix(size);
  if (digits) run.remove_prefix(std::min(run.find_first_not_of('0'), run.size()));
  return run;
}

bool has_mask(const Column& column) {
  return column.kind == Kind::text ||
         (column.kind == Kind::numeric && !is_float(column.values.type));
}

const Column& values_of(const Column& column) {
  return column.kind == Kind::categorical ? *column.categories : column;
}
const Column& values_of(Column&&) = delete;

bool same_values(const Column& a, const Column& b) {
  return &a == &b ||
         (a.kind == b.kind && a.text == b.text && (a.kind == Kind::text || a.values == b.values));
}

// Room for `count` more rows of numbers or codes.
template <typename T>
std::span<T> extend(Array& array, size_t count) {
  const size_t first = array.size();
  array.bytes.resize((first + count) * sizeof(T));
  array.shape = {static_cast<int64_t>(first + count)};
  return array.as<T>().subspan(first);
}

// The numbers or text that hold the values of all parts.
Column plain_schema(const std::vector<const Column*>& parts, bool with_gaps) {
  Column schema;
  bool first = true;
  for (const Column* part : parts) {
    const Column& values = values_of(*part);
    with_gaps |= part->nullable || part->kind == Kind::categorical;
    if (part->kind == Kind::categorical && values.size() == 0) continue;
    if (values.kind == Kind::text) schema.kind = Kind::text;
    if (values.kind == Kind::numeric) {
      schema.values.type =
          first ? values.values.type : promoted(schema.values.type, values.values.type);
      first = false;
    }
  }
  if (schema.kind == Kind::text) {
    with_gaps |= !first;  // NaN
    schema.values = {};
  }
  schema.nullable = with_gaps && has_mask(schema);
  return schema;
}

Column categorical_schema(const std::vector<const Column*>& parts) {
  const Column* widest = *std::max_element(parts.begin(), parts.end(), [](auto* a, auto* b) {
    return a->categories->size() < b->categories->size();
  });
  Column schema{.kind = Kind::categorical,
                .values = Array::zeros(DType::i32, {0}),
                .categories = widest->categories,
                .ordered = widest->ordered};
  std::vector<const Column*> lists;
  bool agree = true;
  for (const Column* part : parts) {
    if (part->categories->size() == 0) continue;
    lists.push_back(part->categories.get());
    agree = agree && same_values(*part->categories, *widest->categories);
    schema.ordered = schema.ordered && part->ordered;
  }
  if (agree) return schema;

  ColumnAppender all(plain_schema(lists, false));
  for (const Column* list : lists) all.append(*list);
  Column united = distinct_values(all.finish());
  // An order survives where one part has every category, as after anndata drops unused ones.
  schema.ordered = schema.ordered && united.size() == widest->categories->size();
  if (schema.ordered) {
    for (const Column* list : lists) {
      size_t matched = 0;
      for (size_t i = 0; i < united.size() && matched < list->size(); ++i) {
        matched += widest->categories->to_text(i) == list->to_text(matched) ? 1 : 0;
      }
      schema.ordered = schema.ordered && matched == list->size();
    }
  }
  if (!schema.ordered) schema.categories = std::make_shared<const Column>(std::move(united));
  return schema;
}

}  // namespace

DType promoted(DType a, DType b) {
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  if (is_float(a) || is_float(b)) {
    const auto fits_f32 = [](DType type) { return type == DType::f32 || size_of(type) <= 2; };
    return fits_f32(a) && fits_f32(b) ? DType::f32 : DType::f64;
  }
  if (is_signed(a) == is_signed(b)) return size_of(a) > size_of(b) ? a : b;
  if (is_signed(b)) std::swap(a, b);
  if (size_of(a) > size_of(b)) return a;
  if (b == DType::u64) return DType::f64;
  return b == DType::u8 ? DType::i16 : (b == DType::u16 ? DType::i32 : DType::i64);
}

bool naturally_before(std::string_view a, std::string_view b) {
  const bool plainly_before = a < b;
  for (bool digits = false; !a.empty() && !b.empty(); digits = !digits) {
    const std::string_view run_a = take_run(a, digits);
    const std::string_view run_b = take_run(b, digits);
    if (digits && run_a.size() != run_b.size()) return run_a.size() < run_b.size();
    if (run_a != run_b) return run_a < run_b;
  }
  return a.empty() && b.empty() ? plainly_before : a.empty();
}

Column pick_rows(const Column& column, std::span<const int32_t> rows) {
  Column picked{.kind = column.kind, .categories = column.categories, .ordered = column.ordered};
  if (column.kind == Kind::text) {
    for (const int32_t row : rows) picked.text.push_back(row < 0 ? "" : column.text[row]);
  } else {
    picked.values.type = column.values.type;
    with_type(column.values.type, [&](auto zero) {
      using T = decltype(zero);
      const T gap = column.kind == Kind::categorical ? T(-1) : std::numeric_limits<T>::quiet_NaN();
      const auto from = column.values.as<T>();
      std::transform(rows.begin(), rows.end(), extend<T>(picked.values, rows.size()).begin(),
                     [&](int32_t row) { return row < 0 ? gap : from[row]; });
    });
  }
  const bool gaps = std::ranges::any_of(rows, [](int32_t row) { return row < 0; });
  picked.nullable = column.nullable || (gaps && has_mask(column));
  if (picked.nullable) {
    picked.missing.reserve(rows.size());
    for (const int32_t row : rows) picked.missing.push_back(row < 0 || column.is_missing(row));
  }
  return picked;
}

Column distinct_values(const Column& column) {
  std::vector<int32_t> rows;
  std::unordered_set<std::string> seen;
  for (size_t row = 0; row < column.size(); ++row) {
    if (!column.is_missing(row) && seen.insert(column.to_text(row)).second) {
      rows.push_back(static_cast<int32_t>(row));
    }
  }
  std::ranges::sort(rows, [&](int32_t a, int32_t b) {
    if (column.kind == Kind::text) return naturally_before(column.text[a], column.text[b]);
    return with_type(column.values.type, [&](auto zero) {
      const auto values = column.values.as<decltype(zero)>();
      return values[a] < values[b];
    });
  });
  Column distinct = pick_rows(column, rows);
  distinct.nullable = false;
  distinct.missing.clear();
  return distinct;
}

Column to_categorical(const Column& column) {
  if (column.kind == Kind::categorical) return column;
  ColumnAppender coded(Column::categorical(Array::zeros(DType::i32, {0}), distinct_values(column)));
  coded.append(column);
  return coded.finish();
}

Column common_schema(const std::vector<const Column*>& parts, bool with_gaps) {
  const auto is_categorical = [](const Column* part) { return part->kind == Kind::categorical; };
  if (!parts.empty() && std::ranges::all_of(parts, is_categorical)) {
    return categorical_schema(parts);
  }
  return plain_schema(parts, with_gaps);
}

void ColumnAppender::append(const Column& rows) {
  const size_t count = rows.size();
  if (count == 0) return;
  if (column_.kind == Kind::categorical) return append_codes(rows);
  if (rows.kind == Kind::categorical) {
    if (rows.categories->size() == 0) return append_missing(count);
    return append(pick_rows(*rows.categories, rows.values.as<int32_t>()));
  }
  if (column_.kind == Kind::numeric) {
    with_type(column_.values.type, [&](auto to_zero) {
      using To = decltype(to_zero);
      const std::span<To> to = extend<To>(column_.values, count);
      with_type(rows.values.type, [&](auto zero) {
        std::copy_n(rows.values.as<decltype(zero)>().begin(), count, to.begin());
      });
      for (size_t row = 0; rows.nullable && row < count; ++row) {
        if (rows.missing[row] != 0) to[row] = std::numeric_limits<To>::quiet_NaN();
      }
    });
  } else if (rows.kind == Kind::text) {
    column_.text.append(rows.text);
  } else {
    for (size_t row = 0; row < count; ++row) column_.text.push_back(rows.to_text(row));
  }
  for (size_t row = 0; column_.nullable && row < count; ++row) {
    column_.missing.push_back(rows.is_missing(row));
  }
}

void ColumnAppender::append_codes(const Column& rows) {
  const Column& categories = *column_.categories;
  const std::span<int32_t> to = extend<int32_t>(column_.values, rows.size());
  const bool coded = rows.kind == Kind::categorical;
  if (coded && (rows.categories->size() == 0 || same_values(*rows.categories, categories))) {
    std::copy_n(rows.values.as<int32_t>().begin(), to.size(), to.begin());
    return;
  }
  for (size_t code = codes_.empty() ? 0 : categories.size(); code < categories.size(); ++code) {
    codes_.emplace(categories.to_text(code), static_cast<int32_t>(code));
  }
  // In the categories' type first, so that the integer 1 finds the category 1.0.
  ColumnAppender converter(plain_schema({&categories}, true));
  converter.append(values_of(rows));
  const Column values = converter.finish();
  std::vector<int32_t> codes(values.size(), -1);
  for (size_t i = 0; i < codes.size(); ++i) {
    if (!values.is_missing(i)) codes[i] = codes_.at(values.to_text(i));
  }
  for (size_t row = 0; row < to.size(); ++row) {
    const int64_t value = coded ? rows.values.as<int32_t>()[row] : static_cast<int64_t>(row);
    to[row] = value < 0 ? -1 : codes[value];
  }
}

void ColumnAppender::append_missing(size_t count) {
  if (count > 0 && has_mask(column_) && !column_.nullable) {
    throw std::logic_error("a column that can't hold missing values was given some");
  }
  Column none = pick_rows(column_, {});
  append(pick_rows(none, std::vector<int32_t>(count, -1)));
}

}  // namespace scpipe
