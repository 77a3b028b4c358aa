#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace scpipe {

// False too for a path that can't be reached.
bool is_folder(const std::filesystem::path& path);

// Sorted, without hidden files, and without the unpacked copies of gzip files.
std::vector<std::string> list_folder(const std::filesystem::path& folder);

}  // namespace scpipe
