#include "core/long_wait.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "core/log.hpp"

namespace scpipe {

double patience_seconds() {
  static const double seconds = [] {
    const char* text = std::getenv("SCPIPE_PATIENCE_SECONDS");
    const double chosen = text != nullptr ? std::strtod(text, nullptr) : 0;
    return chosen > 0 ? chosen : 60;
  }();
  return seconds;
}

double LongWait::go_on() {
  const double seconds = waited_.seconds();
  if (seconds >= next_) {
    log::from_any_rank(fmt::format("rank {} has waited {:.0f} s for {}", rank_, seconds, what_));
    next_ = 2 * seconds;
  }
  return seconds;
}

}  // namespace scpipe
