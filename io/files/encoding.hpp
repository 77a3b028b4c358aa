#pragma once

#include <string>
#include <string_view>

namespace scpipe {

// A text file's contents as UTF-8 without a byte order mark. The file may be UTF-8, UTF-16 or
// Windows-1252. A file that is no text is a UserError, which doesn't name it.
std::string to_utf8(std::string_view bytes);

// For numpy's text of a fixed length. It is written little-endian.
std::string from_utf32(std::string_view bytes, bool is_big_endian);
std::string to_utf32(std::string_view text);

}  // namespace scpipe
