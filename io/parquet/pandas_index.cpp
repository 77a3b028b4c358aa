#include "io/parquet/pandas_index.hpp"

#include <nlohmann/json.hpp>

#include <tuple>

namespace scpipe::pq {

PandasIndex parse_pandas_index(std::string_view json) {
  using Json = nlohmann::json;
  // Taken as it goes by, since what follows may hold Python's NaN, which is no JSON.
  Json levels;
  const auto take = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth == 1 && event == Json::parse_event_t::array_end) levels = value;
    return depth != 1 || event != Json::parse_event_t::key || value == "index_columns";
  };
  std::ignore = Json::parse(json, take, false);
  PandasIndex index;
  for (const Json& level : levels) {
    if (level.is_string()) index.columns.push_back(level);
    for (const auto& [key, value] : level.items()) {
      if (key == "name" && value.is_string()) index.range_name = value;
      if (key == "start" && value.is_number_integer()) index.start = value;
      if (key == "step" && value.is_number_integer()) index.step = value;
    }
  }
  return index;
}

}  // namespace scpipe::pq
