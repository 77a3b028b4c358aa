#pragma once

#include <filesystem>
#include <vector>

namespace scpipe::output {

// Whether that output is a zarr folder.
bool names_a_store(const std::filesystem::path& output);

// The absolute, link-free path of each output, after making missing folders. A UserError for one
// that is an input, no regular file, not writable, or the same as another.
std::vector<std::filesystem::path> checked_targets(
    const std::vector<std::filesystem::path>& outputs,
    const std::vector<std::filesystem::path>& inputs);

// The same checks, as far as they go without making a folder.
void vet_targets(const std::vector<std::filesystem::path>& outputs,
                 const std::vector<std::filesystem::path>& inputs);

}  // namespace scpipe::output
