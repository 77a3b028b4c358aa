#include <algorithm>
#include <array>
#include <unordered_map>

#include "app/inspect/file_facts.hpp"

namespace scpipe::inspect {
namespace {

constexpr size_t kExamples = 4;

ColumnFacts describe_column(const std::vector<Table>& parts, size_t position) {
  const Table::Entry& first = parts[0].columns[position];
  const Column& schema = *first.column;
  ColumnFacts facts{.name = first.name, .type = "text"};
  if (schema.kind == Column::Kind::numeric) facts.type = type_name(schema.values.type);
  if (schema.kind == Column::Kind::categorical) {
    facts.type = "categorical";
    facts.categories = static_cast<int64_t>(schema.categories->size());
  }
  if (schema.kind == Column::Kind::numeric && is_float(schema.values.type)) return facts;

  std::unordered_map<std::string, int64_t> sizes;
  for (const Table& part : parts) {
    const Column& column = *part.columns[position].column;
    for (size_t row = 0; row < column.size(); ++row) {
      if (column.is_missing(row)) {
        facts.has_missing = true;
      } else if (const std::string value = column.to_text(row);
                 ++sizes[value] == 1 && facts.examples.size() < kExamples) {
        facts.examples.push_back(value);
      }
    }
  }
  facts.distinct = std::ssize(sizes);
  facts.smallest_group = sizes.empty() ? 0 : INT64_MAX;
  for (const auto& group : sizes)
    facts.smallest_group = std::min(facts.smallest_group, group.second);
  return facts;
}

}  // namespace

std::string type_name(DType type) {
  constexpr std::array kNames{"bool",   "int8",   "int16",  "int32",   "int64",  "uint8",
                              "uint16", "uint32", "uint64", "float32", "float64"};
  return kNames.at(static_cast<size_t>(type));
}

void describe_obs(const std::vector<Table>& parts, FileFacts& file) {
  for (size_t position = 0; position < parts[0].columns.size(); ++position) {
    file.obs.push_back(describe_column(parts, position));
  }
  for (const Table& part : parts) {
    if (!part.columns.empty())
      file.obs_rows_read += static_cast<int64_t>(part.columns[0].column->size());
  }
}

void sample_obs(Shard& shard, int64_t budget, FileFacts& file) {
  constexpr int64_t kValuesForEachRow = 100;
  constexpr int64_t kRuns = 8;
  std::vector<Table> parts;
  for (const Range rows : spread_rows(shard.cells(), budget / kValuesForEachRow, kRuns)) {
    parts.push_back(shard.obs(rows));
  }
  describe_obs(parts, file);
}

}  // namespace scpipe::inspect
