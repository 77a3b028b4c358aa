#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace scpipe::init {

// The paths of a new config.
class ConfigPaths {
 public:
  // An empty `config` is one that may be saved anywhere.
  ConfigPaths(const std::vector<std::filesystem::path>& inputs,
              const std::filesystem::path& config);

  // Relative if it lies in or below the config's folder, and else absolute.
  std::string spelled(const std::filesystem::path& path) const;
  // Each of them, or a glob for many, if it matches no other file and no output.
  std::vector<std::string> inputs() const;
  // Beside the config, with names that no file has and no other config there writes.
  std::string output() const { return stem_ + "_processed.h5ad"; }
  std::string report() const { return stem_ + "_report.html"; }

 private:
  std::vector<std::filesystem::path> inputs_;  // absolute
  std::filesystem::path folder_;               // the config's, or the working folder
  bool is_placed_;
  std::string stem_;
};

}  // namespace scpipe::init
