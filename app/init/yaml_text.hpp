#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace scpipe::init {

// A YAML string that reads back as `text`, whatever is in it. Bytes that aren't UTF-8 are a
// UserError, since no config can hold them.
std::string in_quotes(std::string_view text);
std::string quoted_list(const std::vector<std::string>& texts);

// A config on its way.
class YamlText {
 public:
  // Both start with `indent` spaces. A remark may hold names from files.
  void line(int indent, const std::string& yaml, const std::string& remark = {});
  void comment(int indent, const std::string& remark);
  void gap() { text_ += '\n'; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace scpipe::init
