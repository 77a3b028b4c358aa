#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// The lines of a table with a number for each cell and gene. Arrow's reader makes an array of each
// column, which is slow for tens of thousands of them.
namespace scpipe::dense {

// The message has neither the file's name nor the line's number.
class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Layout {
  // From the first lines of a file, in UTF-8 and with '\n' between them.
  static Layout of(std::string_view text);

  char separator = ',';
  size_t header_end = 0;  // where the first row starts
  size_t header_line = 1;
  std::vector<std::string> headings;  // one for each field of a row
  std::vector<uint8_t> is_label;      // text or an id, and no count
  size_t fields_to_last_label = 0;
};

struct Value {
  uint32_t column;  // counted among those that are no labels
  double number;
};

// Remarks, and rows with nothing but separators.
bool is_passed_over(std::string_view line, char separator);

// Appends a row's labels, without their quotes.
void read_labels(std::string_view line, const Layout& layout, std::vector<std::string>& labels);

// Replaces `values` by those of the row that aren't zero.
void read_values(std::string_view line, const Layout& layout, std::vector<Value>& values);

}  // namespace scpipe::dense
