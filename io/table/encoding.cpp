#include "io/table/encoding.hpp"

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

}  // namespace

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw UserError("it is a workbook or a zip file; save the sheet as CSV");
  }
  const char* encoding = encoding_of(bytes);
  std::string text(3 * bytes.size(), '\0');
  char *from = const_cast<char*>(bytes.data()), *to = text.data();
  size_t left = bytes.size(), room = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw SystemError("iconv: {}", errno_text(errno));
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  if (left > 0 || contains(text, '\0')) {
    throw UserError("it is neither text nor parquet; save the table as CSV in UTF-8");
  }
  while (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);  // the byte order mark
  if (text.ends_with('\x1A')) text.pop_back();                // DOS's end-of-file mark
  return text;
}

}  // namespace scpipe
