#pragma once

#include <functional>

#include "io/shard.hpp"

namespace scpipe {

// What a format with a simple structure has, for shard_of(). Any thread may call the functions.
struct ShardParts {
  struct Matrix {
    std::string key;  // X or layers/NAME
    // Of all columns if the numbers are null.
    std::function<std::shared_ptr<MatrixSource>(const ColumnNumbers&)> open;
  };

  std::string format;
  std::vector<std::filesystem::path> files;
  int64_t cells = 0;
  std::vector<Matrix> matrices;
  std::function<Table()> var;
  std::function<Strings(Range)> cell_names;
  Table obs;  // of all cells
  Mapping obsm;
  std::optional<Column> feature_types;
  std::vector<std::string> warnings;
};

std::unique_ptr<Shard> shard_of(ShardParts parts, const ReadOptions& options);

// Each row's number, for pick_rows().
std::vector<int32_t> numbers_of_rows(Range rows);
Strings rows_of(const Strings& strings, Range rows);
// Without an index.
Table rows_of(const Table& table, std::span<const int32_t> rows);
Strings text_of(const Column& column);
// For each name its first place in `among`, or -1.
std::vector<int32_t> places_of(const Strings& names, const Strings& among);

inline int64_t count_columns(int64_t stored, const ColumnNumbers& numbers) {
  return stored - (numbers ? std::ranges::count(*numbers, -1) : 0);
}

}  // namespace scpipe
