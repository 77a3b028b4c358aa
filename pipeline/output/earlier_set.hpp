#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/files/journal.hpp"

namespace scpipe {

// With a file for each shard, that of a shard which is no longer read would pass for one of the new
// set. These moves take such files out of it, and delete none. They are those that `pattern` fits,
// and that came from the same run as one of `outputs`, or from the same `input` section as
// `config`.
std::vector<output::Move> retire_earlier_files(const std::string& pattern,
                                               const std::vector<std::filesystem::path>& outputs,
                                               const std::vector<std::filesystem::path>& inputs,
                                               const std::string& config);

}  // namespace scpipe
