#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/element.hpp"

// Reads results that may be absent, or have come from the input in any form.
namespace scpipe::report {

// Null unless the column is there and holds numbers or booleans.
const Column* numeric_column(const Table& table, std::string_view name);
// NaN where it is missing.
double number_in(const Column& column, size_t row);

void add_once(std::vector<std::string>& names, const std::string& name);

}  // namespace scpipe::report
