#pragma once

#include "app/init/sample_sheet.hpp"

namespace scpipe::init {

// A commented config for these files, to be saved as `config`. `left_out` are remarks on others.
std::string compose(const std::vector<inspect::FileFacts>& files, const ReadOptions& read,
                    const std::vector<std::string>& left_out, const std::optional<Sheet>& sheet,
                    const std::filesystem::path& config);

}  // namespace scpipe::init
