#include "io/table/dense_parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>

#include "core/lists.hpp"
#include "core/text.hpp"
#include "io/table/name_kinds.hpp"

namespace scpipe::dense {
namespace {

using Fields = std::vector<std::string>;

// In lower case: columns of numbers that makers and featureCounts put beside the counts.
constexpr std::array kNumericLabels{"fov",   "chr",         "start",      "end",   "length", "id",
                                    "index", "unnamed: 0",  "cluster",    "batch", "sample", "x",
                                    "y",     "gene_length", "genelength", "width"};

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  return text.substr(0, text.find_last_not_of(" \r") + 1);
}

// Hands out a line's fields, with their quotes.
class Cursor {
 public:
  Cursor(std::string_view line, char separator)
      : rest(without_blanks(line)), separator_(separator) {}

  std::string_view next() {
    size_t end = std::min(rest.size(), rest.find_first_not_of(' '));
    if (rest.substr(end).starts_with("=\"")) ++end;
    while (end < rest.size() && rest[end] == '"') {
      end = rest.find('"', end + 1);
      if (end++ == rest.npos) throw Fault("a quote is never closed");
    }
    end = std::min(rest.size(), rest.find(separator_, end));
    const std::string_view field = without_blanks(rest.substr(0, end));
    is_done = end == rest.size();
    rest.remove_prefix(std::min(rest.size(), end + 1));
    return field;
  }

  std::string_view rest;
  bool is_done = false;

 private:
  char separator_;
};

std::string unquoted(std::string_view field) {
  if (field.starts_with("=\"")) field.remove_prefix(1);
  if (field.size() < 2 || !field.starts_with('"') || !field.ends_with('"'))
    return std::string(field);
  std::string text;
  for (size_t i = 1; i + 1 < field.size(); i += field[i] == '"' ? 2 : 1) text += field[i];
  return std::string(without_blanks(text));
}

// Without the empty ones at the end.
Fields split(std::string_view line, char separator) {
  Fields fields;
  for (Cursor cursor(line, separator); !cursor.is_done;) fields.push_back(unquoted(cursor.next()));
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

std::optional<double> plain_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_whole_text = error == std::errc() && end == text.data() + text.size();
  return is_whole_text && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::optional<double> any_number(std::string text) {
  std::ranges::replace(text, ',', '.');
  return plain_number(text);
}

bool is_gap(const std::string& text) {
  return contains(std::array{"", "na", "nan", "n/a", "#n/a", "null", "inf"}, lower_case(text));
}

double to_count(std::string_view field, char separator, const std::string& heading) {
  if (const auto number = separator == ';' ? std::nullopt : plain_number(field)) return *number;
  const std::string text = unquoted(field);
  const std::optional<double> number = any_number(text);
  if (!number) {
    throw Fault(fmt::format("the column '{:.60}' has '{:.60}', where a number belongs; {}", heading,
                            text,
                            is_gap(text) ? "write 0 for a gene that wasn't seen" : "correct it"));
  }
  const size_t mark = text.find_first_of(separator == ';' ? ",." : ",");
  if (mark >= 1 && mark <= 3 && text.size() == mark + 4 && text[0] != '0' && text[0] != '-' &&
      std::ranges::all_of(text.substr(mark + 1), is_digit)) {
    throw Fault(fmt::format(
        "the column '{:.60}' has '{}', whose mark may part thousands or decimals; save the table "
        "with commas between fields, a point for decimals, and nothing between thousands",
        heading, text));
  }
  return *number;
}

std::vector<std::string_view> first_lines(std::string_view text) {
  constexpr size_t kMostLines = 400;
  std::vector<std::string_view> lines;
  while (!text.empty() && lines.size() < kMostLines) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
  }
  return lines;
}

// The one that gives the last line most numbers.
char find_separator(const std::vector<std::string_view>& lines) {
  std::pair<int64_t, char> best{0, ','};
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    const auto last = std::find_if(lines.rbegin(), lines.rend(), [&](std::string_view line) {
      return !is_passed_over(line, separator);
    });
    if (last == lines.rend()) continue;
    try {
      const Fields fields = split(*last, separator);
      const int64_t numbers = std::ranges::count_if(
          fields, [](const std::string& field) { return is_gap(field) || any_number(field); });
      // Decimal commas between tabs or semicolons make more fields, but split the numbers.
      if (numbers > 0 && fields.size() > 1 && (separator == '\t' || separator == ';'))
        return separator;
      if (numbers > best.first) best = {numbers, separator};
    } catch (const Fault&) {
      continue;
    }
  }
  return best.second;
}

// No gene's counts rise from each cell to the next, or have so many digits.
bool is_column_of_ids(const std::vector<Fields>& rows) {
  constexpr size_t kFewestRows = 10, kLongestCount = 9;
  bool rises = rows.size() >= kFewestRows;
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::string& text = rows[i][0];
    if (!std::ranges::all_of(text, is_digit)) return false;
    if (text.size() > kLongestCount) return true;
    rises = rises && (i == 0 || plain_number(text) > plain_number(rows[i - 1][0]));
  }
  return rises;
}

void find_labels(const std::vector<Fields>& rows, Layout& layout) {
  constexpr size_t kMostLeading = 8;
  bool is_leading = true;
  for (size_t column = 0; column < layout.headings.size(); ++column) {
    const std::string& heading = layout.headings[column];
    const auto has = [&](const auto& test) {
      return std::ranges::any_of(
          rows, [&](const Fields& row) { return column < row.size() && test(row[column]); });
    };
    const auto is_word = [](const std::string& text) { return !is_gap(text) && !any_number(text); };
    const auto is_number = [](const std::string& text) { return any_number(text).has_value(); };
    // Names may be numbers here and there, but a stray word among counts is a fault.
    const bool is_text = column == 0 ? has(is_word) : !has(is_number) && has(is_word);
    const bool is_called_so =
        (is_leading && column < kMostLeading) || column + 1 == layout.headings.size();
    const bool is_label = is_text || (column == 0 && (heading.empty() || is_column_of_ids(rows))) ||
                          (is_called_so && (what_is_headed(heading) != Named::unknown ||
                                            contains(kNumericLabels, lower_case(heading))));
    layout.is_label.push_back(is_label ? 1 : 0);
    is_leading = is_leading && is_label;
    if (is_label) layout.fields_to_last_label = column + 1;
  }
}

}  // namespace

bool is_passed_over(std::string_view line, char separator) {
  const std::array blanks{separator, ' ', '\r', '\x1A'};
  return line.starts_with('#') || line.starts_with("\"#") ||
         line.find_first_not_of(blanks.data(), 0, blanks.size()) == line.npos;
}

Layout Layout::of(std::string_view text) {
  const std::vector<std::string_view> lines = first_lines(text);
  Layout layout{.separator = find_separator(lines)};
  std::vector<Fields> rows;
  std::optional<size_t> remark;  // the last line above the header
  for (size_t i = 0; i < lines.size(); ++i) {
    const bool is_above = layout.header_end == 0;
    if (is_above && lines[i].starts_with('#')) remark = i;
    if (is_passed_over(lines[i], layout.separator) || (i == 0 && lines[i].starts_with("sep=")))
      continue;
    Fields fields = split(lines[i], layout.separator);
    // A title fills one field.
    if (is_above && fields.size() > 1) {
      layout.headings = std::move(fields);
      layout.header_line = i + 1;
      layout.header_end =
          std::min<size_t>(text.size(), lines[i].data() + lines[i].size() + 1 - text.data());
    } else if (!is_above && !fields.empty()) {
      rows.push_back(std::move(fields));
    }
  }
  if (rows.empty()) throw Fault("it has no line of headings with rows below it");

  // Counts repeat, and names don't. numpy writes the header behind a '#'.
  const auto zeros = std::ranges::count_if(
      layout.headings, [](const std::string& heading) { return plain_number(heading) == 0.0; });
  if (zeros > 1) {
    Fields headings = remark ? split(lines[*remark].substr(1), layout.separator) : Fields();
    if (headings.size() + 1 < layout.headings.size()) {
      throw Fault("its first line holds counts; add a line that names the columns");
    }
    layout.headings = std::move(headings);
    layout.header_line = *remark + 1;
    layout.header_end = lines[*remark + 1].data() - text.data();
  }
  // R gives the row names no heading. Where they have been moved to the end, theirs is empty.
  if (rows[0].size() == layout.headings.size() + 1) {
    const bool are_last = any_number(rows[0].front()) && !any_number(rows[0].back());
    layout.headings.emplace(are_last ? layout.headings.end() : layout.headings.begin());
  }
  find_labels(rows, layout);
  if (!contains(layout.is_label, 0)) throw Fault("it has no column of numbers");
  return layout;
}

void read_labels(std::string_view line, const Layout& layout, std::vector<std::string>& labels) {
  Cursor cursor(line, layout.separator);
  for (size_t field = 0; field < layout.fields_to_last_label; ++field) {
    const std::string_view text = cursor.next();
    if (layout.is_label[field] != 0) labels.push_back(unquoted(text));
  }
}

void read_values(std::string_view line, const Layout& layout, std::vector<Value>& values) {
  values.clear();
  const char separator = layout.separator;
  const std::array<char, 8> whole{'0', separator, '0', separator, '0', separator, '0', separator};
  const std::array<char, 8> real{'0', '.', '0', separator, '0', '.', '0', separator};
  const size_t fields = layout.headings.size();
  Cursor cursor(line, separator);
  std::string_view& rest = cursor.rest;
  size_t field = 0;
  for (uint32_t column = 0; field < fields && !cursor.is_done;) {
    // Most fields are zeros, and most others have one digit.
    if (field >= layout.fields_to_last_label && field + 4 < fields && rest.size() >= whole.size()) {
      const bool are_whole = std::memcmp(rest.data(), whole.data(), whole.size()) == 0;
      if (are_whole || std::memcmp(rest.data(), real.data(), real.size()) == 0) {
        field += are_whole ? 4 : 2;
        column += are_whole ? 4 : 2;
        rest.remove_prefix(whole.size());
        continue;
      }
      if (is_digit(rest[0]) && rest[1] == separator) {
        if (rest[0] != '0') values.push_back({column, static_cast<double>(rest[0] - '0')});
        ++field;
        ++column;
        rest.remove_prefix(2);
        continue;
      }
    }
    const std::string_view text = cursor.next();
    if (layout.is_label[field++] != 0) continue;
    const double number = to_count(text, separator, layout.headings[field - 1]);
    if (number != 0) values.push_back({column, number});
    ++column;
  }
  const bool has_more = !cursor.is_done && !split(rest, separator).empty();
  if (has_more || field < fields) {
    throw Fault(fmt::format("it has {} fields, and the rows should have {}; {}",
                            has_more ? field + split(rest, separator).size() : field, fields,
                            has_more ? "put quotes around a name that holds the separator"
                                     : "if the file is truncated, copy or download it again"));
  }
}

}  // namespace scpipe::dense
