#pragma once

#include <filesystem>
#include <string>
#include <tuple>
#include <vector>

#include "core/table.hpp"
#include "pipeline/config/config.hpp"

namespace scpipe {

// The shards that the config's paths or sample sheet stand for, in order.
struct ShardList {
  std::vector<std::filesystem::path> paths;
  std::vector<std::string> names;  // all different
  Mask by_pattern;                 // whether only a wildcard led to it
  Table sheet;                     // a row for each shard; no columns without a sample sheet

  static auto wired(auto& self) {
    return std::tie(self.paths, self.names, self.by_pattern, self.sheet);
  }

  // Not for a sample sheet. The shards that stay are named as if they were all.
  void keep(const Mask& stays);
};

ShardList list_shards(const InputConfig& config);

// The parts of each path that differ among all, joined by '_', without the extension. Two paths
// may get one name.
std::vector<std::string> names_from_paths(const std::vector<std::filesystem::path>& paths);

}  // namespace scpipe
