#include "core/terminal.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "core/error.hpp"
#include "core/text.hpp"

namespace scpipe {
namespace {

unsigned code_point(std::string_view character) {
  const auto lead = static_cast<unsigned char>(character[0]);
  unsigned code = character.size() == 1 ? lead : lead & (0xFFU >> (character.size() + 1));
  for (const char byte : character.substr(1)) code = code << 6U | (byte & 0x3FU);
  return code;
}

bool is_control(unsigned code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xFEFF || code == 0xFFFE || code == 0xFFFF;
}

bool starts_character(char byte) {
  return (byte & 0xC0U) != 0x80;
}

size_t characters(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

}  // namespace

std::string printable(std::string_view text, std::string_view kept) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = character_length(text);
    const std::string_view character = text.substr(0, std::max<size_t>(length, 1));
    const unsigned code = code_point(character);
    if (length > 0 && (!is_control(code) || kept.find(character) != std::string_view::npos)) {
      shown += character;
    } else {
      shown += length > 1 ? fmt::format("\\u{:04x}", code) : fmt::format("\\x{:02x}", code);
    }
    text.remove_prefix(character.size());
  }
  return shown;
}

std::string clipped(std::string_view text, size_t most) {
  std::string shown = printable(text);
  if (characters(shown) <= most) return shown;
  size_t end = 0;
  for (size_t seen = 0; seen + 3 < most || !starts_character(shown[end]); ++end) {
    seen += starts_character(shown[end]) ? 1 : 0;
  }
  return shown.substr(0, end) + "...";
}

std::string wrapped(std::string_view text, const std::string& margin, size_t width) {
  std::string lines;
  std::string line;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(text.size(), word.size() + 1));
    if (!line.empty() && margin.size() + characters(line) + 1 + characters(word) > width) {
      lines += margin + line + '\n';
      line.clear();
    }
    if (!line.empty()) line += ' ';
    line += word;
  }
  return line.empty() ? lines : lines + margin + line + '\n';
}

std::string aligned(const TextRows& rows, const std::string& margin, std::string_view sides) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line = margin;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - characters(row[i]), ' ');
      line += i < sides.size() && sides[i] == 'r' ? gap + row[i] : row[i] + gap;
      line += "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return;
  }
  throw SystemError("can't write to stdout: {}", errno_text(errno));
}

}  // namespace scpipe
