#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/table.hpp"

namespace scpipe {

// Reads a CSV, TSV or parquet table, told apart by content. The result has no index. Columns named
// in `text_columns` come as plain text, whatever they look like; those that the table lacks are
// ignored. In a text file, other columns are numbers or booleans where all their values are.
Table read_table(const std::filesystem::path& path,
                 const std::vector<std::string>& text_columns = {});

// The items on each line of a text file, or in each row of parquet after the columns' names.
std::vector<std::vector<std::string>> read_list(const std::filesystem::path& path);

}  // namespace scpipe
