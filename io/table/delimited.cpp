#include "io/table/delimited.hpp"

#include <algorithm>
#include <optional>
#include <tuple>
#include <unordered_set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/files/encoding.hpp"
#include "io/table/column_types.hpp"

namespace scpipe {
namespace {

constexpr size_t kSampleRows = 200;     // enough to find the separator and the header
constexpr size_t kMostColumns = 16384;  // as in Excel

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks[] = {" ", "\t", "\xC2\xA0", "\xE2\x80\x8B"};
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : kBlanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

struct Row {
  size_t line = 0;
  std::vector<std::string> fields;
  bool starts_with_hash = false;  // outside quotes

  size_t filled() const { return fields.size() - std::count(fields.begin(), fields.end(), ""); }
  // Without the empty fields at its end.
  size_t width() const {
    size_t size = fields.size();
    while (size > 0 && fields[size - 1].empty()) --size;
    return size;
  }
  bool is_comment() const { return fields[0].starts_with('#'); }
};

// Where a remark starts in a list's field. A '#' between two characters is part of a name.
size_t remark_in(const std::string& field) {
  size_t at = field.find('#');
  while (at != field.npos && at > 0 && at + 1 < field.size() && field[at - 1] != ' ' &&
         field[at + 1] != ' ') {
    at = field.find('#', at + 1);
  }
  return at;
}

// Splits text into rows of trimmed fields, quoted as in RFC 4180.
class RowSplitter {
 public:
  RowSplitter(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  // The next row that holds anything.
  std::optional<Row> next() {
    while (!rest_.empty()) {
      const size_t first = rest_.find_first_not_of(' ');
      Row row{.line = line_, .starts_with_hash = first != rest_.npos && rest_[first] == '#'};
      do {
        row.fields.push_back(field());
      } while (skip(separator_));
      skip_line_end();
      if (row.filled() > 0) return row;
    }
    return std::nullopt;
  }
  void require_closed_quotes() const {
    if (open_quote_ != 0) throw UserError("the quote on line {} is never closed", open_quote_);
  }

 private:
  bool skip(char letter) {
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool skip_line_end() {
    const bool had_return = skip('\r');
    if (!skip('\n') && !had_return) return false;
    ++line_;
    return true;
  }

  std::string quoted_part() {
    const size_t first_line = line_;
    std::string text;
    while (!rest_.empty()) {
      if (skip('"')) {
        if (!skip('"')) return text;
        text += '"';
      } else if (skip_line_end()) {
        text += '\n';
      } else {
        text += rest_.front();
        rest_.remove_prefix(1);
      }
    }
    open_quote_ = first_line;
    return text;
  }

  std::string field() {
    while (skip(' ')) {
    }
    if (rest_.starts_with("=\"")) skip('=');  // ="007" keeps a spreadsheet from seeing a number
    std::string text = skip('"') ? quoted_part() : "";
    const char ends[] = {separator_, '\r', '\n', '\0'};
    const size_t size = std::min(rest_.find_first_of(ends), rest_.size());
    text += rest_.substr(0, size);
    rest_.remove_prefix(size);
    return std::string(trimmed(text));
  }

  std::string_view rest_;
  char separator_;
  size_t line_ = 1;
  size_t open_quote_ = 0;
};

// One way to read the text, and how well it fits.
struct Layout {
  char separator = ',';
  size_t rows_above_header = 0;
  size_t known_columns = 0;
  size_t columns = 0;
  size_t even_rows = 0;  // below the header, with as many fields as it has

  auto fit() const { return std::tuple(known_columns, columns > 1, even_rows, columns); }
};

Layout try_separator(std::string_view text, char separator, const std::vector<std::string>& known) {
  std::vector<Row> rows;
  RowSplitter splitter(text, separator);
  for (std::optional<Row> row; rows.size() < kSampleRows && (row = splitter.next());) {
    rows.push_back(std::move(*row));
  }
  const auto known_in = [&](const Row& row) -> size_t {
    return std::ranges::count_if(
        known, [&](const std::string& name) { return contains(row.fields, name); });
  };
  // Titles fill one field, and comments start with '#'. A title may well be a column's name.
  const auto is_wide = [](const Row& row) { return row.width() > 1 && !row.is_comment(); };
  const auto first = [&](auto test) { return std::ranges::find_if(rows, test); };
  auto header = first([&](const Row& row) { return row.width() > 1 && known_in(row) > 0; });
  if (header == rows.end()) header = first(known_in);
  if (header == rows.end()) header = first(is_wide);
  if (header == rows.end()) header = first([](const Row& row) { return !row.is_comment(); });
  if (header == rows.end()) return {.separator = separator};
  const size_t columns = header->fields.size();
  return {
      .separator = separator,
      .rows_above_header = static_cast<size_t>(header - rows.begin()),
      .known_columns = known_in(*header),
      .columns = columns,
      .even_rows = static_cast<size_t>(std::count_if(
          header + 1, rows.end(), [&](const Row& row) { return row.fields.size() == columns; }))};
}

Layout find_layout(std::string_view text, const std::vector<std::string>& known) {
  if (text.starts_with("sep=") && text.find_first_of("\r\n") == 5) {  // Excel's own hint
    Layout layout = try_separator(text.substr(5), text[4], known);
    ++layout.rows_above_header;
    return layout;
  }
  Layout best = try_separator(text, ',', known);
  if (best.columns == 0) return best;
  for (const char separator : {'\t', ';', '|'}) {
    const Layout layout = try_separator(text, separator, known);
    if (layout.fit() > best.fit()) best = layout;
  }
  return best;
}

// R's write.table gives no heading to its first column, the row names.
void name_row_names(Row& header, const std::vector<Row>& rows) {
  const size_t width = header.fields.size() + 1;
  const auto is_longer = [&](const Row& row) { return row.width() == width; };
  if (rows.size() > 1 && std::ranges::all_of(rows, is_longer)) {
    header.fields.insert(header.fields.begin(), "");
  }
}

// Rows behind '#' are remarks, also where they have every field, as one does that was commented
// out. But "#3" and "#ff0000" are values as well.
void drop_remarks(const Row& header, std::vector<Row>& rows, std::vector<std::string>& warnings) {
  std::erase_if(
      rows, [&](const Row& row) { return row.is_comment() && row.fields.size() < header.width(); });
  const auto may_be_value = [](const Row& row) {
    constexpr size_t kColourLength = 7;
    const std::string& text = row.fields[0];
    return row.starts_with_hash && text.size() > 1 &&
           (is_digit(text[1]) || (text.size() == kColourLength &&
                                  text.find_first_not_of("#0123456789abcdefABCDEF") == text.npos));
  };
  if (std::ranges::all_of(rows, may_be_value)) return;
  std::vector<size_t> lines;
  for (const Row& row : rows) {
    if (may_be_value(row)) {
      throw UserError(
          "line {} starts with '{}', which may be a value or a row that is commented out; put the "
          "value in quotes, or a space after the #",
          row.line, row.fields[0]);
    }
    if (row.starts_with_hash) lines.push_back(row.line);
  }
  std::erase_if(rows, [](const Row& row) { return row.starts_with_hash; });
  if (lines.empty() || header.width() == 1) return;
  warnings.push_back(fmt::format(
      "{} behind # {} left out, the first on line {}; quotes would keep a value that starts with #",
      plural(std::ssize(lines), "row"), lines.size() == 1 ? "is" : "are", lines[0]));
}

// Without the apostrophe that keeps a spreadsheet from running it.
std::string_view unescaped(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n", 1);
  const bool is_escaped = text.starts_with('\'') && first != text.npos &&
                          contains(std::string_view("=+-@"), text[first]);
  return text.substr(is_escaped ? 1 : 0);
}

Table to_table(const Row& header, const std::vector<Row>& rows, char separator) {
  if (header.width() > kMostColumns) {
    throw UserError("line {} has {} columns, and a table may have {}", header.line, header.width(),
                    kMostColumns);
  }
  for (const Row& row : rows) {
    if (row.width() > header.width()) {
      throw UserError(
          "line {} has {} fields, but the header on line {} names {}; name every column, and put "
          "quotes around a value that holds {}",
          row.line, row.width(), header.line, header.width(),
          separator == '\t' ? "a tab" : fmt::format("'{}'", separator));
    }
  }
  Table table;
  std::unordered_set<std::string> names;
  for (size_t column = 0; column < header.width(); ++column) {
    Strings fields;
    for (const Row& row : rows)
      fields.push_back(column < row.fields.size() ? unescaped(row.fields[column]) : "");
    std::string name(unescaped(header.fields[column]));
    if (name.empty() && fields.characters().empty()) continue;
    if (name.empty()) name = fmt::format("Unnamed: {}", column);
    if (!names.insert(name).second) {
      throw UserError("line {} names the column '{}' twice; rename one", header.line, name);
    }
    table.columns.push_back({name, std::make_shared<Column>(text_column(std::move(fields)))});
  }
  return table;
}

}  // namespace

std::vector<std::vector<std::string>> parse_list(std::string_view bytes) {
  std::string text = to_utf8(bytes);
  if (text.starts_with("sep=") && text.find_first_of("\r\n") == 5) text.erase(0, 5);
  std::replace_if(
      text.begin(), text.end(),
      [](char letter) { return letter == '\t' || letter == ';' || letter == '|'; }, ',');
  std::vector<std::vector<std::string>> lines;
  RowSplitter splitter(text, ',');
  while (std::optional<Row> row = splitter.next()) {
    std::vector<std::string>& fields = row->fields;
    const auto remark = std::ranges::find_if(
        fields, [](const std::string& field) { return remark_in(field) != field.npos; });
    if (remark != fields.end()) {
      *remark = std::string(trimmed(std::string_view(*remark).substr(0, remark_in(*remark))));
      fields.erase(remark + 1, fields.end());
    }
    std::erase(fields, "");
    if (!fields.empty()) lines.push_back(std::move(fields));
  }
  splitter.require_closed_quotes();
  return lines;
}

ParsedTable parse_delimited(std::string_view bytes, const std::vector<std::string>& text_columns) {
  const std::string text = to_utf8(bytes);
  const Layout layout = find_layout(text, text_columns);
  RowSplitter splitter(text, layout.separator);
  for (size_t row = 0; row < layout.rows_above_header; ++row) splitter.next();
  std::optional<Row> header = splitter.next();
  if (!header) throw UserError("it is empty; a table starts with a line that names its columns");

  ParsedTable parsed;
  std::vector<Row> rows;
  while (std::optional<Row> row = splitter.next()) {
    if (row->fields != header->fields) rows.push_back(std::move(*row));
  }
  splitter.require_closed_quotes();
  drop_remarks(*header, rows, parsed.warnings);
  name_row_names(*header, rows);
  parsed.table = to_table(*header, rows, layout.separator);
  infer_types(parsed.table, text_columns, layout.separator, parsed.warnings);
  return parsed;
}

}  // namespace scpipe
