#include "io/tenx/mtx_lists.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "core/text.hpp"
#include "io/files/text_stream.hpp"
#include "io/shard_checks.hpp"
#include "io/table/name_kinds.hpp"
#include "io/table_file.hpp"

namespace scpipe::tenx {
namespace {

// Removes the first field from `line`, and returns it without the quotes that R puts around it.
std::string_view next_field(std::string_view& line, char separator) {
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
  const size_t closing = line.starts_with('"') ? line.find('"', 1) : line.npos;
  const size_t end =
      std::min(line.size(), line.find(separator, closing == line.npos ? 0 : closing));
  std::string_view field = line.substr(0, end);
  line.remove_prefix(std::min(line.size(), end + 1));
  field = field.substr(0, field.find_last_not_of(' ') + 1);
  return closing != line.npos && closing + 1 == field.size() ? field.substr(1, closing - 1) : field;
}

// What R and pandas call a column that has no name is a heading too.
bool is_heading(std::string_view field) {
  constexpr std::array kWords{"", "x", "v1", "0", "id", "name", "index", "bc_wells"};
  return what_is_headed(field) != Named::unknown || contains(kWords, lower_case(field));
}

// Whether a list's second column names its genes, as Cell Ranger's does. In a saved var or rowData
// it may hold anything, such as Entrez ids, counts or chromosomes.
bool are_names(const Strings& second, const Strings& first, bool has_other_heading) {
  const auto are_numbers = [](const Strings& column) {
    return column.characters().find_first_not_of("0123456789.eE+-") == std::string::npos;
  };
  if (are_numbers(second)) return are_numbers(first);
  if (what_is_named(second) == Named::genes || !has_other_heading) return true;
  std::unordered_set<std::string_view> distinct;
  for (size_t row = 0; row < second.size(); ++row) distinct.insert(second[row]);
  return 2 * distinct.size() > second.size();
}

}  // namespace

NameList::NameList(std::filesystem::path path) : path_(std::move(path)) {
  bool has_tabs = false, all_have_commas = true, all_have_spaces = true;
  for_each_line(path_, [&](std::string_view line) {
    if (lines_ < 2) (lines_ == 0 ? first_line_ : second_line_) = line;
    if (lines_ == 1) all_have_commas = all_have_spaces = true;  // a header may be a field short
    ++lines_;
    has_tabs |= contains(line, '\t');
    all_have_commas = all_have_commas && contains(line, ',');
    all_have_spaces = all_have_spaces && contains(line, ' ');
    return true;
  });
  if (!has_tabs && (all_have_commas || all_have_spaces)) separator_ = all_have_commas ? ',' : ' ';
  fields_ = fields_of(lines_ > 1 ? second_line_ : first_line_).size();
}

std::vector<std::string_view> NameList::fields_of(std::string_view line) const {
  // Some writers take a whole line for one value.
  if (separator_ != ' ' && line.starts_with('"') && line.find('"', 1) + 1 == line.size()) {
    line = line.substr(1, line.size() - 2);
  }
  std::vector<std::string_view> fields;
  do {
    // "Gene Expression" has a space of its own.
    const bool takes_rest = separator_ == ' ' && fields.size() == 2 && !line.starts_with('"');
    fields.push_back(next_field(line, takes_rest ? '\t' : separator_));
  } while (!line.empty());
  return fields;
}

bool NameList::may_have(int64_t names) const {
  if (lines_ != names + 1) return lines_ == names;
  const std::vector<std::string_view> first = fields_of(first_line_);
  return first.size() < fields_ || std::ranges::any_of(first, is_heading);
}

void NameList::expect(int64_t names) {
  has_header_ = lines_ > names;
  const std::vector<std::string_view> top = fields_of(first_line_);
  const std::vector<std::string_view> row = has_header_ ? fields_of(second_line_) : top;
  const bool has_row_names =
      has_header_ ? top.size() < row.size() || top[0].empty() : first_line_.starts_with("\"1\"");
  skips_field_ =
      has_row_names && row.size() > 1 && (row[0] == "0" || row[0] == "1" || row[0] == row[1]);
  if (!has_header_) return;
  headings_.assign(top.begin(), top.end());
  if (top.size() < row.size()) headings_.emplace(headings_.begin());
  if (skips_field_) headings_.erase(headings_.begin());
}

template <typename Take>
void NameList::for_each_row(const Take& take) const {
  int64_t row = has_header_ ? -1 : 0;
  bool goes_on = true;
  for_each_line(path_, [&](std::string_view line) {
    if (row >= 0) goes_on = take(row, line);
    ++row;
    return goes_on;
  });
  if (goes_on && row != names()) refuse_change(path_);
}

Strings NameList::first_column(Range rows) const {
  Strings names;
  if (rows.empty()) return names;
  const bool is_plain = separator_ == ' ' && !skips_field_ && !first_line_.starts_with('"');
  for_each_row([&](int64_t row, std::string_view line) {
    if (row < rows.begin) return true;
    if (is_plain || (fields_ == 1 && separator_ == '\t')) {
      names.push_back(next_field(line, '\t'));
    } else {
      const std::vector<std::string_view> fields = fields_of(line);
      names.push_back(fields[skips_field_ && fields.size() > 1 ? 1 : 0]);
    }
    return row + 1 < rows.end;
  });
  return names;
}

Table NameList::features() const {
  check_gene_count(names(), path_);
  const std::string third = headings_.size() > 2 ? lower_case(headings_[2]) : "v3";
  const bool has_types =
      third == "v3" || third == "2" || third.starts_with("feature") || third == "type";
  Table table;
  Strings first, second, types;
  for_each_row([&](int64_t, std::string_view line) {
    std::vector<std::string_view> fields = fields_of(line);
    if (skips_field_) fields.erase(fields.begin());
    fields.resize(3);
    if (is_ensembl_id(fields[1]) && !is_ensembl_id(fields[0])) std::swap(fields[0], fields[1]);
    first.push_back(fields[0]);
    second.push_back(fields[1]);
    types.push_back(has_types ? fields[2] : "");
    return true;
  });
  const bool is_headed_as_genes =
      headings_.size() > 1 && what_is_headed(headings_[1]) == Named::genes;
  if (second.characters().empty()) {
    table.index = std::move(first);
  } else if (!are_names(second, first, has_header_ && !is_headed_as_genes)) {
    table.index = std::move(first);
    if (is_headed_as_genes) table.set("gene_ids", Column::of_text(std::move(second)));
  } else {
    for (size_t row = 0; row < first.size(); ++row)
      table.index.push_back(second[row].empty() ? first[row] : second[row]);
    table.set("gene_ids", Column::of_text(std::move(first)));
  }
  if (!types.characters().empty()) table.set("feature_types", Column::of_text(std::move(types)));
  return table;
}

Table NameList::further_columns() const {
  if (!has_header_ || !has_more_columns() || separator_ == ' ') return {};
  Table table = read_table(path_);
  const std::ptrdiff_t skipped =
      std::min<std::ptrdiff_t>(skips_field_ ? 2 : 1, std::ssize(table.columns));
  table.columns.erase(table.columns.begin(), table.columns.begin() + skipped);
  const bool fits = table.columns.empty() || std::ssize(*table.columns[0].column) == names();
  return fits ? table : Table();
}

}  // namespace scpipe::tenx
