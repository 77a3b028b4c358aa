#include "pipeline/report/lookup.hpp"

#include <cmath>

namespace scpipe::report {

const Column* numeric_column(const Table& table, std::string_view name) {
  const Column* column = table.find(name).get();
  return column != nullptr && column->kind == Column::Kind::numeric ? column : nullptr;
}

double number_in(const Column& column, size_t row) {
  return column.is_missing(row) ? std::nan("") : column.values.number(row);
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (!contains(names, name)) names.push_back(name);
}

}  // namespace scpipe::report
