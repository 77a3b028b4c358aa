#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "app/inspect/file_facts.hpp"

namespace scpipe::init {

// A table with a row for each of the input's files.
struct Sheet {
  std::filesystem::path table;
  std::string id;
  // With placeholders. Empty where the rows can only be joined by the shards' names.
  std::filesystem::path pattern;
  std::vector<std::string> columns;  // that go to obs
  std::vector<std::string> lacking;  // the ids of rows without a file
};

// Takes a table that is no matrix out of the request. If nothing else is named, the files that it
// lists take its place.
std::optional<std::filesystem::path> take_sheet(inspect::Request& request);

// The sheet that was named, or else one beside the files that suits them. A named one that doesn't
// is a UserError.
std::optional<Sheet> find_sheet(const std::optional<std::filesystem::path>& named,
                                const std::vector<std::filesystem::path>& files,
                                const ReadOptions& options);

}  // namespace scpipe::init
