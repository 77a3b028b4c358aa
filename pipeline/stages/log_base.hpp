#pragma once

#include <cmath>

#include "core/element_path.hpp"

namespace scpipe {

// The natural logarithm of the base that the values were logged with.
inline double log_of_base(const Mapping& uns) {
  const auto* base = find_as<Array>(uns, {"log1p", "base"});
  return base != nullptr && base->size() == 1 ? std::log(base->number(0)) : 1;
}

}  // namespace scpipe
