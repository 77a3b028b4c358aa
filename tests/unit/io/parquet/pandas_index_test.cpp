#include "io/parquet/pandas_index.hpp"

#include <doctest/doctest.h>

namespace scpipe::pq {
namespace {

TEST_CASE("the names of a stored pandas index are unescaped") {
  const PandasIndex index = parse_pandas_index(
      R"({"index_columns": ["Z\u00e4hl \"er\"", "\ud83e\uddec"], "columns": []})");
  CHECK(index.columns == std::vector<std::string>{"Zähl \"er\"", "🧬"});
}

TEST_CASE("a pandas range index gives its numbers") {
  const PandasIndex index = parse_pandas_index(
      R"({"index_columns": [{"kind": "range", "name": "token_id", "start": 3, "stop": 9, "step": 2}]})");
  CHECK(index.columns.empty());
  CHECK(index.range_name == "token_id");
  CHECK(index.number_of(2) == 7);
  CHECK(parse_pandas_index(R"({"index_columns": [{"name": null, "start": 5}], "a": NaN})")
            .number_of(1) == 6);
  CHECK(parse_pandas_index("not json").number_of(4) == 4);
}

}  // namespace
}  // namespace scpipe::pq
