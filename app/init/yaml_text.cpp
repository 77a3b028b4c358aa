#include "app/init/yaml_text.hpp"

#include "core/error.hpp"
#include "core/terminal.hpp"
#include "core/text.hpp"

namespace scpipe::init {
namespace {

constexpr size_t kWidth = 100;

}  // namespace

std::string in_quotes(std::string_view text) {
  if (!is_utf8(text)) {
    throw UserError("'{}' is not UTF-8, so a config can't name it; rename it", printable(text));
  }
  std::string escaped;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return '"' + printable(escaped) + '"';  // whose escapes are YAML's too
}

std::string quoted_list(const std::vector<std::string>& texts) {
  if (texts.size() == 1) return in_quotes(texts[0]);
  std::string list;
  for (const std::string& text : texts) list += (list.empty() ? "" : ", ") + in_quotes(text);
  return '[' + list + ']';
}

void YamlText::line(int indent, const std::string& yaml, const std::string& remark) {
  const bool fits_beside = indent + yaml.size() + remark.size() + 4 <= kWidth;
  if (!fits_beside) comment(indent, remark);
  text_ += std::string(indent, ' ') + yaml;
  text_ += fits_beside && !remark.empty() ? "  # " + printable(remark) + '\n' : "\n";
}

void YamlText::comment(int indent, const std::string& remark) {
  text_ += wrapped(printable(remark), std::string(indent, ' ') + "# ", kWidth);
}

}  // namespace scpipe::init
