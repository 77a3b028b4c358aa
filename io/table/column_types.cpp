#include "io/table/column_types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "core/text.hpp"

namespace scpipe {
namespace {

bool equals_ignoring_case(std::string_view text, std::string_view lower) {
  return std::equal(text.begin(), text.end(), lower.begin(), lower.end(),
                    [](unsigned char a, char b) { return std::tolower(a) == b; });
}

// Only among numbers: in a text column these words are text.
bool means_missing(std::string_view field) {
  constexpr std::array kWords{"", "na", "nan", "n/a", "#n/a", "<na>", "null"};
  return std::ranges::any_of(kWords,
                             [&](const char* word) { return equals_ignoring_case(field, word); });
}

std::string_view without_sign(std::string_view field) {
  return field.starts_with('-') || field.starts_with('+') ? field.substr(1) : field;
}

template <typename T>
std::optional<T> parse_number(std::string_view field) {
  const std::string_view digits = without_sign(field);
  if (digits.size() > 1 && digits[0] == '0' && is_digit(digits[1])) return std::nullopt;
  if (digits.starts_with('-')) return std::nullopt;
  if (field.starts_with('+')) field = digits;
  T number{};
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), number);
  if (error != std::errc() || end != field.data() + field.size()) return std::nullopt;
  return number;
}

std::optional<uint8_t> parse_boolean(std::string_view field) {
  if (equals_ignoring_case(field, "true")) return 1;
  if (equals_ignoring_case(field, "false")) return 0;
  return std::nullopt;
}

std::optional<double> parse_decimal(std::string_view field, char point) {
  // A whole number that a double would round is an id.
  const std::string_view digits = without_sign(field);
  if (digits.size() > 15 && std::ranges::all_of(digits, is_digit)) return std::nullopt;
  if (point == '.') return parse_number<double>(field);
  if (field.find('.') != std::string_view::npos) return std::nullopt;
  std::string dotted(field);
  std::replace(dotted.begin(), dotted.end(), point, '.');
  return parse_number<double>(dotted);
}

// Nothing unless every field parses or is missing.
template <typename T, typename Parse>
std::optional<Column> parse_all(const Strings& fields, DType type, Parse parse) {
  std::vector<T> values(fields.size());
  Mask missing(fields.size());
  for (size_t row = 0; row < fields.size(); ++row) {
    if (means_missing(fields[row])) {
      missing[row] = 1;
      values[row] = std::numeric_limits<T>::quiet_NaN();
    } else if (const std::optional<T> value = parse(fields[row])) {
      values[row] = *value;
    } else {
      return std::nullopt;
    }
  }
  const auto gaps = static_cast<size_t>(count_kept(missing));
  if (gaps == fields.size()) return std::nullopt;
  Column column = Column::numeric(Array::of(values, type));
  column.nullable = gaps > 0 && !is_float(type);
  if (column.nullable) column.missing = std::move(missing);
  return column;
}

std::optional<Column> parse_decimals(const Strings& fields, char point) {
  return parse_all<double>(fields, DType::f64,
                           [&](std::string_view field) { return parse_decimal(field, point); });
}

// A field such as "1,234", if every `mark` in the column could as well separate thousands.
std::optional<std::string_view> might_be_thousands(const Strings& fields, char mark) {
  std::optional<std::string_view> example;
  for (size_t row = 0; row < fields.size(); ++row) {
    const std::string_view digits = without_sign(fields[row]);
    const size_t place = digits.find(mark);
    if (place == std::string_view::npos) continue;
    if (place == 0 || place > 3 || digits[0] == '0' || digits.size() != place + 4) return {};
    example = example.value_or(fields[row]);
  }
  return example;
}

bool has_decimal_commas(const Strings& fields) {
  if (fields.characters().find(',') == std::string::npos) return false;
  Strings ungrouped;  // 1.500,5 is as good a sign as 1500,5
  for (size_t row = 0; row < fields.size(); ++row) {
    std::string field(fields[row]);
    const size_t comma = field.find(',');
    if (comma != std::string::npos && field.rfind('.') < comma) std::erase(field, '.');
    ungrouped.push_back(field);
  }
  return parse_decimals(ungrouped, ',') && !might_be_thousands(ungrouped, ',');
}

// French and Nordic spreadsheets separate thousands with no-break spaces.
Strings without_digit_spaces(const Strings& fields) {
  Strings joined;
  for (size_t row = 0; row < fields.size(); ++row) {
    std::string field(fields[row]);
    for (const std::string_view space : {"\xC2\xA0", "\xE2\x80\xAF"}) {
      for (size_t at = 1;
           (at = field.find(space, at)) != std::string::npos && is_digit(field[at - 1]);) {
        field.erase(at, space.size());
      }
    }
    joined.push_back(field);
  }
  return joined;
}

// Such as "#DIV/0!", if at least three quarters of the fields are numbers.
std::optional<std::string_view> word_among_numbers(const Strings& fields) {
  std::optional<std::string_view> word;
  size_t numbers = 0;
  size_t words = 0;
  for (size_t row = 0; row < fields.size(); ++row) {
    const std::string_view field = fields[row];
    if (means_missing(field)) continue;
    const bool is_number = std::ranges::all_of(field, is_digit) || parse_decimal(field, '.') ||
                           parse_decimal(field, ',');
    ++(is_number ? numbers : words);
    if (!is_number && !word) word = field;
  }
  return numbers >= 3 * words ? word : std::nullopt;
}

}  // namespace

Column text_column(Strings fields) {
  Mask missing(fields.size());
  for (size_t row = 0; row < fields.size(); ++row) missing[row] = fields[row].empty();
  Column column = Column::of_text(std::move(fields));
  column.nullable = count_kept(missing) > 0;
  if (column.nullable) column.missing = std::move(missing);
  return column;
}

void infer_types(Table& table, const std::vector<std::string>& text_columns, char separator,
                 std::vector<std::string>& warnings) {
  std::vector<const Table::Entry*> open;
  bool decimal_commas = false;
  for (const Table::Entry& entry : table.columns) {
    if (contains(text_columns, entry.name)) continue;
    open.push_back(&entry);
    decimal_commas = decimal_commas || has_decimal_commas(entry.column->text);
  }
  for (const Table::Entry* entry : open) {
    const Strings fields = without_digit_spaces(entry->column->text);
    std::optional<Column> typed = parse_all<int64_t>(fields, DType::i64, parse_number<int64_t>);
    if (!typed) typed = parse_all<uint8_t>(fields, DType::boolean, parse_boolean);
    for (const char point : {'.', ','}) {
      if (typed) break;
      typed = parse_decimals(fields, point);
      // Semicolons come from the places that write 12.000 for twelve thousand.
      const bool usual_point = point == ',' ? decimal_commas : !decimal_commas && separator != ';';
      if (!typed || usual_point) continue;
      if (const auto example = might_be_thousands(fields, point)) {
        warnings.push_back(fmt::format(
            "column '{}' stays text, since the '{}' in {} may mark decimals or thousands; save "
            "it with commas between the fields, and decimal points",
            entry->name, point, *example));
        typed.reset();
      }
    }
    if (typed) {
      *entry->column = std::move(*typed);
    } else if (const auto word = word_among_numbers(fields)) {
      warnings.push_back(fmt::format(
          "column '{}' is mostly numbers, but stays text because of '{}'", entry->name, *word));
    }
  }
}

}  // namespace scpipe
