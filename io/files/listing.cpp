#include "io/files/listing.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace scpipe {

bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

std::vector<std::string> list_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::string> all;
  for (std::filesystem::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    all.push_back(entry->path().filename());
  }
  if (error) {
    throw UserError("can't read {}: {}; check its permissions", folder.string(), error.message());
  }
  std::ranges::sort(all);
  std::vector<std::string> names;
  for (const std::string& name : all) {
    if (name.starts_with('.') || name == "__MACOSX" ||
        std::binary_search(all.begin(), all.end(), name + ".gz"))
      continue;
    names.push_back(name);
  }
  return names;
}

}  // namespace scpipe
