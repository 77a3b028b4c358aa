#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "pipeline/config/config.hpp"
#include "pipeline/config/options.hpp"

namespace scpipe {

// The `--set KEY=VALUE` flags. They change the config as it was written, so their values are
// checked like any other, with the flag as their place. Of two for one key, the later holds.
class SetFlags {
 public:
  // `top` declares the config's own keys. Any other key starts with a stage.
  SetFlags(const std::vector<std::string>& flags, const Options& top, Mistakes& mistakes);

  void apply_to_sections(ConfigNode& root) const;
  void apply_to_stages(std::vector<StageConfig>& stages, StageFinder find_name) const;

 private:
  struct Flag {
    std::string key;
    ConfigNode value;
  };

  const Options& top_;
  Mistakes& mistakes_;
  std::vector<Flag> of_sections_, of_stages_;
};

// Whether the place is one of these flags.
bool is_flag(const std::string& place);

// What a path that was written at `place` is relative to: for a flag, the working folder.
std::filesystem::path base_folder(const std::string& place,
                                  const std::filesystem::path& config_folder);

}  // namespace scpipe
