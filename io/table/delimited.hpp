#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/table.hpp"

namespace scpipe {

struct ParsedTable {
  Table table;
  std::vector<std::string> warnings;
};

// Parses a table as programs and spreadsheets save it: separated by commas, semicolons, tabs or
// bars; in any usual encoding and line ending; with titles, comments and empty rows around it.
// `text_columns` stay text, and help to find the header. A fault is a UserError that names the
// line.
ParsedTable parse_delimited(std::string_view bytes, const std::vector<std::string>& text_columns);

// The items on each line of a list that has no header, with any mix of those separators. What
// follows a '#' is a remark.
std::vector<std::vector<std::string>> parse_list(std::string_view bytes);

}  // namespace scpipe
