#include <cmath>
#include <cstdlib>

#include "io/table/dense_parser.hpp"

namespace {

using namespace scpipe::dense;

// The quick way through the zeros takes a line without spaces round its fields.
std::string with_spaces(std::string_view line, char separator) {
  std::string spaced;
  for (const char letter : line)
    spaced += letter == separator ? std::string{' ', letter} : std::string{letter};
  return spaced;
}

void check_row(std::string_view line, const Layout& layout) {
  std::vector<std::string> labels;
  std::vector<Value> values, slowly;
  read_labels(line, layout, labels);
  read_values(line, layout, values);
  const size_t columns = layout.headings.size() - labels.size();
  for (const Value& value : values) {
    if (value.column >= columns || value.number == 0 || !std::isfinite(value.number)) std::abort();
  }
  if (layout.separator == ' ' || line.find_first_of("\"\r") != line.npos) return;
  read_values(with_spaces(line, layout.separator), layout, slowly);
  const auto is_same = [](Value a, Value b) {
    return a.column == b.column && a.number == b.number;
  };
  if (!std::equal(values.begin(), values.end(), slowly.begin(), slowly.end(), is_same))
    std::abort();
}

}  // namespace

// Values lie within the table, and don't depend on which way they are parsed.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    const Layout layout = Layout::of(text);
    for (text.remove_prefix(layout.header_end); !text.empty();) {
      const std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(text.size(), line.size() + 1));
      if (!is_passed_over(line, layout.separator)) check_row(line, layout);
    }
  } catch (const Fault&) {
    return 0;
  }
  return 0;
}
