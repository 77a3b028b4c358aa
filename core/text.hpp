#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace scpipe {

// These two know only ASCII, whatever the locale.
constexpr bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}
std::string lower_case(std::string_view text);

// The bytes of the UTF-8 character that `text` starts with, or 0 if Python would refuse it.
size_t character_length(std::string_view text);
bool is_utf8(std::string_view text);

// "1,234,567"
std::string with_commas(int64_t number);
// "15.3 GB", in powers of 1000.
std::string as_size(double bytes);
// "a, b and 7 more", with `quote` around each.
std::string some_of(std::span<const std::string> names, size_t most = 5,
                    std::string_view quote = "");
// "1 pass", "2 passes", "1,200 blocks"
std::string plural(int64_t count, std::string_view noun);

// A part of a text such as "{shard}_{name}".
struct TextPart {
  std::string text;  // of a placeholder, what stands between its braces
  bool is_placeholder = false;
};

// A brace without its partner is a UserError that starts with `place`.
std::vector<TextPart> split_placeholders(const std::string& text, const std::string& place);

}  // namespace scpipe
