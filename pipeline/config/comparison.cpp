#include "pipeline/config/comparison.hpp"

#include <cctype>

#include "core/error.hpp"
#include "core/text.hpp"
#include "pipeline/config/scalars.hpp"

namespace scpipe {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(trimmed(text)) {}

  Comparison parse() {
    Comparison result;
    result.column = rest_.starts_with('`') ? quoted() : std::string(take_until(" \t\r\n<>=!"));
    if (result.column.empty()) fail("it must start with a column's name");
    if (rest_.empty()) fail("it lacks a comparison, as in 'n_genes > 200' or 'is_primary == true'");

    if (sign(result)) {
      result.values.push_back(last_value());
      refuse_second_comparison(result.values[0]);
    } else if (take_word("is")) {
      result.kind = Comparison::Kind::is_null;
      result.negated = take_word("not");
      if (!take_word("null") && !take_word("none"))
        fail("'is' must be followed by 'null' or 'not null'");
    } else {
      result.negated = take_word("not");
      if (take_word("in")) {
        result.values = list();
      } else if (take_word("matches")) {
        result.kind = Comparison::Kind::matches;
        result.pattern.emplace(last_value().text);
      } else {
        fail(
            "the column must be followed by <, <=, >, >=, ==, !=, in, not in, matches, is null "
            "or is not null; put a column with spaces in `backticks`");
      }
    }
    if (!rest_.empty()) fail(fmt::format("'{}' is left over; {}", rest_, kOneEach));
    return result;
  }

 private:
  static constexpr const char* kOneEach = "give each comparison as its own entry of `where`";

  [[noreturn]] void fail(const std::string& why) const {
    throw UserError("can't read the condition \"{}\": {}", text_, why);
  }

  void skip(size_t count) { rest_ = trimmed(rest_.substr(count)); }

  bool take(std::string_view symbol) {
    if (!rest_.starts_with(symbol)) return false;
    skip(symbol.size());
    return true;
  }

  bool take_word(std::string_view word) {
    if (lower_case(rest_.substr(0, word.size())) != word) return false;
    const auto next =
        static_cast<unsigned char>(rest_.size() > word.size() ? rest_[word.size()] : ' ');
    if (std::isalnum(next) != 0 || next == '_') return false;
    skip(word.size());
    return true;
  }

  std::string_view take_until(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    skip(taken.size());
    return trimmed(taken);
  }

  bool sign(Comparison& result) {
    for (const char* wrong : {"===", "<>", "=<", "=>", "!=="}) {
      if (rest_.starts_with(wrong))
        fail(fmt::format("'{}' is none of <, <=, >, >=, == and !=", wrong));
    }
    if (take("<=")) {
      result.kind = Comparison::Kind::at_most;
    } else if (take(">=")) {
      result.kind = Comparison::Kind::at_least;
    } else if (take("<")) {
      result.kind = Comparison::Kind::less;
    } else if (take(">")) {
      result.kind = Comparison::Kind::greater;
    } else if (take("!=")) {
      result.negated = true;
    } else if (!take("==")) {
      if (rest_.starts_with('=')) fail("write == to test for equality");
      return false;
    }
    return true;
  }

  // Inside, the quote itself is written twice. Backslashes stay, as regular expressions need them.
  std::string quoted() {
    const char quote = rest_[0];
    std::string text;
    for (size_t i = 1; i < rest_.size(); ++i) {
      if (rest_[i] == quote) {
        ++i;
        if (i == rest_.size() || rest_[i] != quote) {
          skip(i);
          return text;
        }
      }
      text += rest_[i];
    }
    fail(fmt::format("a {} is never closed", quote));
  }

  Comparison::Value value(std::string_view stops) {
    if (rest_.starts_with('"') || rest_.starts_with('\'')) return {quoted(), true};
    const std::string_view text = take_until(stops);
    if (text.empty()) fail("a value is missing; write '' for empty text");
    return {std::string(text), false};
  }

  Comparison::Value last_value() { return value(""); }

  // A bare value may have spaces, so "a != x and b != y" would else compare a with a long text.
  void refuse_second_comparison(const Comparison::Value& value) const {
    if (value.quoted) return;
    for (const char* part : {"==", "!=", " < ", " > ", " <= ", " >= ", "&&", "||", " in [",
                             " is null", " is not null", " matches "}) {
      if (value.text.find(part) != std::string::npos) {
        fail(fmt::format("{}, or put the value in quotes", kOneEach));
      }
    }
    for (const char* joint : {" and ", " or ", " AND ", " OR ", "&", "|", ", "}) {
      if (value.text.find_first_of("<>=", value.text.find(joint)) != std::string::npos)
        fail(fmt::format("{}, or put the value in quotes", kOneEach));
    }
    if (value.text.starts_with('['))
      fail("write 'in' or 'not in' before a list, or put the value in quotes");
  }

  std::vector<Comparison::Value> list() {
    const std::string close = rest_.starts_with('(') ? ")" : "]";
    if (!take("[") && !take("(")) fail("'in' must be followed by a list, as in [a, b]");
    std::vector<Comparison::Value> values;
    while (!take(close)) {
      if (rest_.empty()) fail("the list lacks its closing " + close);
      values.push_back(value("," + close));
      if (!take(",") && !rest_.empty() && !rest_.starts_with(close)) {
        fail("the list's values must have commas between them");
      }
    }
    return values;
  }

  std::string_view text_;
  std::string_view rest_;  // never starts or ends with a space
};

}  // namespace

Comparison parse_comparison(std::string_view text) {
  return Parser(text).parse();
}

}  // namespace scpipe
