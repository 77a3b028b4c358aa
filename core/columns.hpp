#pragma once

#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/table.hpp"

// Picking, converting and joining columns whose kinds and types may differ.
namespace scpipe {

// The type that holds the values of both, as numpy promotes them.
DType promoted(DType a, DType b);

// Whether `a` comes before `b` when runs of digits count as numbers: "s2" before "s10".
bool naturally_before(std::string_view a, std::string_view b);

// These rows of `column`, in this order. Row -1 gives a missing value.
Column pick_rows(const Column& column, std::span<const int32_t> rows);

// The distinct values of a numeric or text column, missing ones aside, in natural order.
Column distinct_values(const Column& column);

// A categorical column with the same values, whose categories are distinct_values().
Column to_categorical(const Column& column);

// An empty column that can hold the values of all `parts`, and missing ones too if `with_gaps`.
// Numbers are promoted, and become text beside text. If all parts are categorical, so is the
// result: with their categories where they agree, else with all of them in natural order.
Column common_schema(const std::vector<const Column*>& parts, bool with_gaps);

// Adds rows of any column that went into common_schema() to the column that came out.
class ColumnAppender {
 public:
  explicit ColumnAppender(Column schema) : column_(std::move(schema)) {}

  void append(const Column& rows);
  void append_missing(size_t count);
  Column finish() { return std::move(column_); }

 private:
  void append_codes(const Column& rows);

  Column column_;
  std::unordered_map<std::string, int32_t>
      codes_;  // the categories' places, made when first needed
};

}  // namespace scpipe
