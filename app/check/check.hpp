#pragma once

#include <filesystem>
#include <iosfwd>

#include "pipeline/config/config.hpp"

namespace scpipe {

// Throws one UserError with all of a config's mistakes, or else prints what a run on so many ranks
// would do. It reads only samples of a matrix, writes no file, and is not collective.
void check_config(const std::filesystem::path& file, const Overrides& overrides, int ranks,
                  std::ostream& out);

}  // namespace scpipe
