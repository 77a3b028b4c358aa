#include "pipeline/config/condition.hpp"

#include <cmath>
#include <numeric>

#include "tests/unit/pipeline/config/messages.hpp"

namespace scpipe {
namespace {

template <typename T>
Column numbers(const std::vector<T>& values, DType type = dtype_of<T>()) {
  return Column::numeric(Array::of(values, type));
}

Column texts(const std::vector<std::string>& values) {
  return Column::of_text(Strings(values));
}

// Each category once, and then a missing value.
Column one_of_each(Column categories, bool ordered = false) {
  std::vector<int32_t> codes(categories.size());
  std::iota(codes.begin(), codes.end(), 0);
  codes.push_back(-1);
  Column column = Column::categorical(Array::of(codes), std::move(categories));
  column.ordered = ordered;
  return column;
}

Column with_last_missing(Column column) {
  column.nullable = true;
  column.missing.assign(column.size(), 0);
  column.missing.back() = 1;
  return column;
}

// A digit for each row: 1 where it passes.
std::string kept(const Column& column, const std::string& text) {
  Mask keep(column.size(), 1);
  Condition(text).bind(std::make_shared<Column>(column))({0, std::ssize(keep)}, keep);
  std::string digits;
  for (const uint8_t flag : keep) digits += flag != 0 ? '1' : '0';
  return digits;
}

void check_table(const Column& column,
                 const std::vector<std::pair<std::string, std::string>>& cases) {
  for (const auto& row : cases) {
    CAPTURE(row.first);
    CHECK(kept(column, row.first) == row.second);
  }
}

std::string fault(const Column& column, const std::string& text) {
  return refusal_of([&] { kept(column, text); });
}

}  // namespace

TEST_CASE("a missing number fails every comparison") {
  for (const Column& column : {numbers<double>({1, 2, 3, NAN}), numbers<float>({1, 2, 3, NAN}),
                               with_last_missing(numbers<int16_t>({1, 2, 3, 2})),
                               one_of_each(numbers<int64_t>({1, 2, 3}))}) {
    check_table(column, {{"a < 2", "1000"},
                         {"a<=2", "1100"},
                         {"a > 2", "0010"},
                         {"a >= 2e0", "0110"},
                         {"a == 2", "0100"},
                         {"a != 2", "1010"},
                         {"a < 2.5", "1100"},
                         {"a >= 1.5", "0110"},
                         {"a < .inf", "1110"},
                         {"a < -inf", "0000"},
                         {"a > -1e30", "1110"},
                         {"a in [3, 1]", "1010"},
                         {"a not in [3,1,]", "0100"},
                         {"a NOT IN (1)", "0110"},
                         {"a is null", "0001"},
                         {"a is not null", "1110"},
                         {"a not in []", "1111"}});
  }
}

TEST_CASE("float32 is compared in float32, and 64-bit integers exactly") {
  check_table(numbers<float>({0.1F, INFINITY}),
              {{"a <= 0.1", "10"}, {"a == 0.1", "10"}, {"a > 0.1", "01"}, {"a > inf", "00"}});
  check_table(numbers<int64_t>({9007199254740992, 9007199254740993, INT64_MIN}),
              {{"a == 9007199254740993", "010"},
               {"a < 9007199254740993", "101"},
               {"a < -9223372036854775808", "000"},
               {"a != 0.5", "111"},
               {"a in [0.5, 1e30]", "000"}});
  check_table(numbers<uint64_t>({0, UINT64_MAX - 1, UINT64_MAX}),
              {{"a > -1", "111"}, {"a >= 18446744073709551615", "001"}, {"a != -1", "111"}});
}

TEST_CASE("booleans compare however they are stored") {
  const Column plain = numbers<uint8_t>({0, 1, 1}, DType::boolean);
  for (const Column& column : {with_last_missing(plain), one_of_each(texts({"False", "True"})),
                               one_of_each(numbers<uint8_t>({0, 1}, DType::boolean)),
                               with_last_missing(texts({"FALSE", "TRUE", ""})),
                               with_last_missing(numbers<int32_t>({0, 1, 0}))}) {
    check_table(column, {{"a == true", "010"}, {"a == False", "100"}, {"a != TRUE", "100"}});
  }
  check_says(fault(plain, "a == 2"), "'a' holds true and false, not '2'");
}

TEST_CASE("text and categories take bare and quoted values") {
  std::vector<std::string> names{"CD4 T", "B, naive", "it's", "007"};
  const Column categorical = one_of_each(texts(names));
  names.emplace_back("CD4 T");
  for (const Column& column : {categorical, with_last_missing(texts(names))}) {
    check_table(column, {{"a == CD4 T", "10000"},
                         {"a != \"CD4 T\"", "01110"},
                         {"a == B, naive", "01000"},
                         {"a in [CD4 T, 'B, naive']", "11000"},
                         {"a not in ['it''s', 007]", "11000"},
                         {"a == it's", "00100"},
                         {"a matches ^\\w+\\d T", "10000"},
                         {"a matches '(?i)^b|7$'", "01010"},
                         {"a not matches T", "01110"},
                         {"a is null", "00001"}});
    check_says(fault(column, "a < B"), "without an order");
    check_says(fault(column, "a == null"), "'is null'");
  }
  check_says(fault(categorical, "a != CD4 t"), "no category 'CD4 t'; did you mean 'CD4 T'?");
  check_says(fault(categorical, "a in [007, 7]"), "no category '7'");
  check_says(fault(one_of_each(numbers<double>({0.5})), "a == 5"), "no category '5'");
}

TEST_CASE("ordered categories compare by position") {
  const Column grades = one_of_each(texts({"low", "mid", "high"}), true);
  check_table(grades, {{"a >= mid", "0110"}, {"a < high", "1100"}, {"a < low", "0000"}});
  check_says(fault(grades, "a > hihg"), "did you mean 'high'?");
  check_table(one_of_each(numbers<int32_t>({30, 20, 10}), true), {{"a < 20", "1000"}});
}

TEST_CASE("a test reads its rows when it is called, and only clears") {
  const auto column = std::make_shared<Column>(numbers<int32_t>({}));
  const auto test = Condition("a > 1").bind(column);
  column->values = Array::of<int32_t>({9, 9, 0, 9, 9});
  Mask keep{0, 1, 1};
  test({1, 4}, keep);
  CHECK(keep == Mask{0, 0, 1});
}

TEST_CASE("columns are named bare or in backticks") {
  CHECK(Condition(" percent.mt<5").column() == "percent.mt");
  CHECK(Condition("`a <b> ``c` is null").column() == "a <b> `c");
}

TEST_CASE("a bad condition says what was expected") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "start with a column"},
      {"a", "lacks a comparison"},
      {"a = 1", "write =="},
      {"a => 1", "'=>' is none of"},
      {"a <", "a value is missing"},
      {"cell type == T", "backticks"},
      {"`a < 1", "never closed"},
      {"a in 1", "followed by a list"},
      {"a in [1", "closing ]"},
      {"a in ['1' '2']", "commas"},
      {"a is true", "'null' or 'not null'"},
      {"a != x and b != y", "its own entry"},
      {"a == 'x' or b", "its own entry"},
      {"a == [1, 2]", "write 'in'"},
      {"a matches (", "not a valid regular expression"},
      {"a < 5%", "'5%' is not one"},
      {"a != nan", "'is not null'"},
      {"a matches 1", "holds numbers"}};
  for (const auto& row : cases) check_says(fault(numbers<double>({1}), row.first), row.second);
}

}  // namespace scpipe
