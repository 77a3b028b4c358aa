#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/shard.hpp"

namespace scpipe::tenx {

// The Matrix Market files of one set of cells, and their lists.
struct MtxFiles {
  struct Matrix {
    std::string layer;  // empty for X. Where there is no X, it is the layers' sum
    std::filesystem::path path, cells;
  };

  std::string maker;  // empty for Cell Ranger's layout, which most others follow
  Side cells = Side::columns;
  std::vector<Matrix> matrices;
  std::filesystem::path features, symbols;  // the second may be empty
};

// One file for each set in the folder, which stands for it. `names` are the folder's.
std::vector<std::string> mtx_sets_among(const std::filesystem::path& folder,
                                        const std::vector<std::string>& names);

// `path` is a folder with one set, or the file that stands for it. Any other file of a set is read
// alone. `genome` chooses among the subfolders that Cell Ranger 2 writes.
MtxFiles find_mtx_files(const std::filesystem::path& path, const std::string& genome);

}  // namespace scpipe::tenx
