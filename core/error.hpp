#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/lists.hpp"

namespace scpipe {

// The config, the arguments or an input is at fault: exit status 2. Any other exception gives 1.
// The message names the file or line, and the remedy.
class UserError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit UserError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The machine failed us (a full disk, no memory, a library error): exit status 1.
class SystemError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit SystemError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// "did you mean 'x'?" if one of `known` is near `word`, else a short list of what is known.
std::string suggest(std::string_view word, const std::vector<std::string>& known);

// The system's text for an errno value.
std::string errno_text(int code);

// The known word that `word` is most likely a slip for, or null if none is close.
const std::string* nearest_word(std::string_view word, const std::vector<std::string>& known);

}  // namespace scpipe
