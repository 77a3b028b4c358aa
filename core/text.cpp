#include "core/text.hpp"

#include "core/error.hpp"

namespace scpipe {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

size_t character_length(std::string_view text) {
  if (text.empty()) return 0;
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = lead < 0xE0 ? 2 : (lead < 0xF0 ? 3 : 4);
  if (text.size() < length) return 0;
  unsigned code = lead & (0xFFU >> (length + 1));
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80) return 0;
    code = code << 6U | (byte(i) & 0x3FU);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  return overlong || surrogate || code > 0x10FFFF ? 0 : length;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t length = character_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  const size_t first_digit = number < 0 ? 1 : 0;
  for (size_t end = text.size(); end > first_digit + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string as_size(double bytes) {
  if (bytes >= 1e12) return fmt::format("{:.1f} TB", bytes / 1e12);
  if (bytes >= 1e9) return fmt::format("{:.1f} GB", bytes / 1e9);
  if (bytes >= 1e6) return fmt::format("{:.0f} MB", bytes / 1e6);
  return fmt::format("{:.0f} kB", bytes / 1e3);
}

std::string some_of(std::span<const std::string> names, size_t most, std::string_view quote) {
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), most); ++i)
    text += fmt::format("{0}{1}{2}{1}", i > 0 ? ", " : "", quote, names[i]);
  if (names.size() <= most) return text;
  return fmt::format("{} and {} more", text,
                     with_commas(static_cast<int64_t>(names.size() - most)));
}

std::string plural(int64_t count, std::string_view noun) {
  const char* ending = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : ending);
}

std::vector<TextPart> split_placeholders(const std::string& text, const std::string& place) {
  std::vector<TextPart> parts{{}};
  bool balanced = true;
  for (const char letter : text) {
    if (letter == '{' || letter == '}') {
      balanced = balanced && parts.back().is_placeholder == (letter == '}');
      parts.push_back({.is_placeholder = letter == '{'});
    } else {
      parts.back().text += letter;
    }
  }
  if (!balanced || parts.back().is_placeholder) {
    throw UserError("{}: the braces in '{}' don't pair up; write a placeholder as {{name}}", place,
                    text);
  }
  return parts;
}

}  // namespace scpipe
