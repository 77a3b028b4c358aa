#include "io/files/encoding.hpp"

#include <iconv.h>

#include <cerrno>

#include "core/error.hpp"
#include "core/text.hpp"

namespace scpipe {
namespace {

// The three that spreadsheets save. Of these, only UTF-16 has NUL bytes.
const char* encoding_of(std::string_view bytes) {
  if (bytes.find('\0') == bytes.npos) return is_utf8(bytes) ? "UTF-8" : "WINDOWS-1252";
  return bytes.starts_with("\xFE\xFF") || bytes[0] == 0 ? "UTF-16BE" : "UTF-16LE";
}

// As far as it can be converted; `left` is what can't.
std::string converted(std::string_view bytes, const char* from_code, const char* to_code,
                      size_t& left) {
  std::string text(4 * bytes.size(), '\0');
  char *from = const_cast<char*>(bytes.data()), *to = text.data();
  size_t room = text.size();
  left = bytes.size();
  iconv_t converter = iconv_open(to_code, from_code);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw SystemError("iconv: {}", errno_text(errno));
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string from_utf32(std::string_view bytes, bool is_big_endian) {
  size_t left = 0;
  return converted(bytes, is_big_endian ? "UTF-32BE" : "UTF-32LE", "UTF-8", left);
}

std::string to_utf32(std::string_view text) {
  size_t left = 0;
  return converted(text, "UTF-8", "UTF-32LE", left);
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw UserError("it is a workbook or a zip file; save the sheet as CSV");
  }
  size_t left = 0;
  std::string text = converted(bytes, encoding_of(bytes), "UTF-8", left);
  if (left > 0 || contains(text, '\0')) {
    throw UserError("it is neither text nor parquet; save the table as CSV in UTF-8");
  }
  while (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);  // the byte order mark
  if (text.ends_with('\x1A')) text.pop_back();                // DOS's end-of-file mark
  return text;
}

}  // namespace scpipe
