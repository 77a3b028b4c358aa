#pragma once

#include <nlohmann/json.hpp>

#include <cmath>
#include <string>

namespace scpipe {

// Keeps its keys in the order that they were added. NaN and the infinities are written as null.
using Json = nlohmann::ordered_json;

// Whole numbers are written without ".0".
inline Json json_number(double value) {
  constexpr double kMostWhole = 1e15;
  const bool is_whole = std::abs(value) < kMostWhole && value == std::trunc(value);
  return is_whole ? Json(static_cast<int64_t>(value)) : Json(value);
}

// Bytes that aren't UTF-8 become U+FFFD. A negative indent gives one line.
inline std::string json_text(const Json& value, int indent = 2) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace scpipe
