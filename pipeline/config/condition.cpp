#include "pipeline/config/condition.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "pipeline/config/comparison.hpp"
#include "pipeline/config/scalars.hpp"

namespace scpipe {
namespace {

using Value = Comparison::Value;
using Test = Condition::Test;
using SharedColumn = std::shared_ptr<const Column>;

// Applies `passes` to each stored value, without a branch. Masked rows fail.
template <typename T, typename Passes>
Test test_values(SharedColumn column, Passes passes) {
  return [column = std::move(column), passes = std::move(passes)](Range rows,
                                                                  std::span<uint8_t> keep) {
    const T* __restrict values = column->values.as<T>().data() + rows.begin;
    uint8_t* __restrict kept = keep.data();
    const int64_t count = rows.size();
    for (int64_t i = 0; i < count; ++i) kept[i] &= -static_cast<int>(passes(values[i]));
    if (!column->nullable || column->kind == Column::Kind::categorical) return;
    const uint8_t* __restrict missing = column->missing.data() + rows.begin;
    for (int64_t i = 0; i < count; ++i) kept[i] &= -static_cast<int>(missing[i] == 0);
  };
}

// For tests that cost more than a branch.
template <typename Passes>
Test test_rows(SharedColumn column, Passes passes) {
  return [column = std::move(column), passes = std::move(passes)](Range rows,
                                                                  std::span<uint8_t> keep) {
    for (int64_t i = 0; i < rows.size(); ++i) {
      if (keep[i] != 0 && !passes(*column, static_cast<size_t>(rows.begin + i))) keep[i] = 0;
    }
  };
}

// The values of T that pass a comparison with one number, ends included.
template <typename T>
struct Interval {
  T low, high;
};

// As in pandas, the number is first rounded to a float column's type.
template <std::floating_point T>
Interval<T> passing_interval(Comparison::Kind kind, long double number) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  constexpr Interval<T> kNone{kInfinity, -kInfinity};
  const auto value = static_cast<T>(number);
  switch (kind) {
    case Comparison::Kind::less:
      return value == -kInfinity ? kNone
                                 : Interval<T>{-kInfinity, std::nextafter(value, -kInfinity)};
    case Comparison::Kind::greater:
      return value == kInfinity ? kNone : Interval<T>{std::nextafter(value, kInfinity), kInfinity};
    case Comparison::Kind::at_most:
      return {-kInfinity, value};
    case Comparison::Kind::at_least:
      return {value, kInfinity};
    default:
      return {value, value};
  }
}

template <std::integral T>
Interval<T> passing_interval(Comparison::Kind kind, long double number) {
  using Limits = std::numeric_limits<T>;
  long double low = Limits::min();
  long double high = Limits::max();
  if (kind == Comparison::Kind::less) high = std::min(high, std::ceil(number) - 1);
  if (kind == Comparison::Kind::greater) low = std::max(low, std::floor(number) + 1);
  if (kind == Comparison::Kind::at_most || kind == Comparison::Kind::one_of)
    high = std::min(high, std::floor(number));
  if (kind == Comparison::Kind::at_least || kind == Comparison::Kind::one_of)
    low = std::max(low, std::ceil(number));
  if (low > high) return {Limits::max(), Limits::min()};
  return {static_cast<T>(low), static_cast<T>(high)};
}

template <typename T>
Test test_numbers(SharedColumn column, Comparison::Kind kind, bool negated,
                  const std::vector<long double>& numbers) {
  if (numbers.size() == 1) {
    const Interval<T> passing = passing_interval<T>(kind, numbers[0]);
    if (negated) {
      return test_values<T>(std::move(column),
                            [passing](T x) { return (x < passing.low) | (x > passing.high); });
    }
    return test_values<T>(std::move(column),
                          [passing](T x) { return (x >= passing.low) & (x <= passing.high); });
  }
  std::vector<T> listed;
  for (const long double number : numbers) {
    const Interval<T> equal = passing_interval<T>(kind, number);
    if (equal.low == equal.high) listed.push_back(equal.low);
  }
  std::ranges::sort(listed);
  return test_values<T>(std::move(column), [listed, negated](T x) {
    return !std::isnan(x) && std::binary_search(listed.begin(), listed.end(), x) != negated;
  });
}

// Makes the test of one comparison for each kind of column.
class Binder {
 public:
  Binder(const std::string& text, const Comparison& comparison)
      : text_(text), comparison_(comparison) {}

  Test bind(SharedColumn column) const {
    if (comparison_.kind == Comparison::Kind::is_null) {
      return test_rows(std::move(column),
                       [wanted = !comparison_.negated](const Column& of, size_t row) {
                         return of.is_missing(row) == wanted;
                       });
    }
    if (comparison_.kind == Comparison::Kind::one_of && comparison_.values.empty()) {
      if (!comparison_.negated)
        fail("no cell or gene is in an empty list; list the values to keep, or leave it out");
      return [](Range, std::span<uint8_t>) {};
    }
    if (column->kind == Column::Kind::categorical) return bind_categorical(std::move(column));
    if (column->kind == Column::Kind::numeric) return bind_numeric(std::move(column));
    for (const Value& value : comparison_.values) {
      if (!value.quoted && value.text == "null") fail(kUseIsNull);
    }
    return bind_text(std::move(column));
  }

 private:
  static constexpr const char* kUseIsNull =
      "test for missing values with 'is null' or 'is not null'";

  [[noreturn]] void fail(const std::string& why) const {
    throw UserError("in the condition \"{}\": {}", text_, why);
  }

  static bool means_missing(const Value& value) {
    const std::string word = lower_case(value.text);
    return !value.quoted && (word == "null" || word == "none" || word == "nan" || word == "na");
  }

  long double number_for(const Column& column, const Value& value) const {
    if (means_missing(value)) fail(kUseIsNull);
    // Parsed in the column's own precision, so that it isn't rounded twice.
    std::optional<long double> number = parse_wide_number(value.text);
    if (const auto narrow = parse_number(value.text); narrow && is_float(column.values.type))
      number = *narrow;
    if (column.is_boolean()) {
      if (const auto boolean = parse_boolean(value.text)) return *boolean ? 1 : 0;
      if (number && (*number == 0 || *number == 1)) return *number;
      fail(fmt::format("'{}' holds true and false, not '{}'", comparison_.column, value.text));
    }
    if (number) return *number;
    // R writers store logical columns as integers.
    const std::string word = lower_case(value.text);
    if (word == "true" || word == "false") return word == "true" ? 1 : 0;
    fail(fmt::format("'{}' holds numbers, and '{}' is not one", comparison_.column, value.text));
  }

  Test bind_numeric(SharedColumn column) const {
    if (comparison_.pattern) {
      fail(fmt::format("'matches' is for text, and '{}' holds {}", comparison_.column,
                       column->is_boolean() ? "true and false" : "numbers"));
    }
    auto numbers =
        mapped(comparison_.values, [&](const Value& value) { return number_for(*column, value); });
    return with_type(column->values.type, [&](auto zero) {
      return test_numbers<decltype(zero)>(column, comparison_.kind, comparison_.negated, numbers);
    });
  }

  Test bind_text(SharedColumn column) const {
    if (comparison_.is_order()) {
      fail(fmt::format("'{}' holds text without an order; use ==, !=, in or matches",
                       comparison_.column));
    }
    std::set<std::string, std::less<>> listed;
    for (const Value& value : comparison_.values) {
      listed.insert(value.text);
      // Booleans that were stored as text, in the spelling of YAML, Python or R.
      const std::string word = value.quoted ? "" : lower_case(value.text);
      if (word == "true") listed.insert({"true", "True", "TRUE"});
      if (word == "false") listed.insert({"false", "False", "FALSE"});
    }
    return test_rows(std::move(column), [listed, pattern = comparison_.pattern,
                                         negated = comparison_.negated](const Column& of,
                                                                        size_t row) {
      if (of.nullable && of.missing[row] != 0) return false;
      return (pattern ? pattern->matches(of.text[row]) : listed.contains(of.text[row])) != negated;
    });
  }

  // A byte for each category: whether it passes as a plain value would.
  Mask passing_categories(const SharedColumn& categories) const {
    Mask passing(categories->size(), 1);
    const Test test =
        categories->kind == Column::Kind::text ? bind_text(categories) : bind_numeric(categories);
    test({0, static_cast<int64_t>(passing.size())}, passing);
    return passing;
  }

  std::optional<size_t> find_category(const SharedColumn& categories, const Value& value) const {
    const Comparison equality{.column = comparison_.column, .values = {value}};
    const Mask equal = Binder(text_, equality).passing_categories(categories);
    const auto found = std::find(equal.begin(), equal.end(), 1);
    return found == equal.end() ? std::nullopt : std::optional<size_t>(found - equal.begin());
  }

  [[noreturn]] void fail_unknown(const Column& categories, const Value& value) const {
    if (means_missing(value)) fail(kUseIsNull);
    std::vector<std::string> known;
    known.reserve(categories.size());
    for (size_t i = 0; i < categories.size(); ++i) known.push_back(categories.to_text(i));
    fail(fmt::format("'{}' has no category '{}'; {}", comparison_.column, value.text,
                     suggest(value.text, known)));
  }

  // Ordered categories compare by their position, and other numeric ones by their value.
  Mask passing_by_order(const Column& column) const {
    const SharedColumn& categories = column.categories;
    if (!column.ordered) return passing_categories(categories);
    const auto position = find_category(categories, comparison_.values[0]);
    if (!position && categories->kind == Column::Kind::numeric)
      return passing_categories(categories);
    if (!position) fail_unknown(*categories, comparison_.values[0]);
    const auto interval = passing_interval<int64_t>(comparison_.kind, *position);
    Mask passing;
    for (int64_t code = 0; code < static_cast<int64_t>(categories->size()); ++code) {
      passing.push_back(code >= interval.low && code <= interval.high ? 1 : 0);
    }
    return passing;
  }

  Test bind_categorical(SharedColumn column) const {
    const SharedColumn& categories = column->categories;
    Mask passing =
        comparison_.is_order() ? passing_by_order(*column) : passing_categories(categories);
    if (comparison_.kind == Comparison::Kind::one_of) {
      for (const Value& value : comparison_.values) {
        if (!find_category(categories, value)) fail_unknown(*categories, value);
      }
    }
    passing.insert(passing.begin(), 0);  // for the code -1
    return test_values<int32_t>(std::move(column),
                                [passing](int32_t code) { return passing[code + 1] != 0; });
  }

  const std::string& text_;
  const Comparison& comparison_;
};

}  // namespace

Condition::Condition(const std::string& text)
    : text_(text), parsed_(std::make_shared<const Comparison>(parse_comparison(text))) {}

const std::string& Condition::column() const {
  return parsed_->column;
}

std::optional<std::pair<double, bool>> Condition::threshold() const {
  if (!parsed_->is_order()) return std::nullopt;
  const std::optional<double> number = parse_number(parsed_->values.front().text);
  if (!number) return std::nullopt;
  return std::pair{*number, parsed_->kind <= Comparison::Kind::at_most};
}

Condition::Test Condition::bind(std::shared_ptr<const Column> column) const {
  return Binder(text_, *parsed_).bind(std::move(column));
}

}  // namespace scpipe
