#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "pipeline/input/record.hpp"

namespace scpipe {

struct ListedFile {
  std::filesystem::path path;
  int64_t bytes = 0, cells = 0;
  bool is_pseudobulk = false;
  const Record* record = nullptr;
  std::string digest;

  // Stays the same when the file is moved or copied.
  std::string fingerprint() const;
};

// A file that has the cells of another once more.
struct Repeat {
  size_t file = 0;
  std::string reason;      // such as "it was made from a.h5ad"
  bool is_derived = true;  // else the two have one source, and either could be meant
};

// Of a few pieces of a shard's files. Dense plates may have one name, size and number of cells.
std::string digest_of(const std::vector<std::filesystem::path>& files);

bool is_pseudobulk(const std::vector<std::string>& obs_columns);

// The results of earlier runs beside their own inputs or beside each other, pseudobulk beside
// cells, and Cell Ranger's raw matrices beside the filtered ones.
std::vector<Repeat> find_repeats(const std::vector<ListedFile>& files, const ReadOptions& options);

}  // namespace scpipe
