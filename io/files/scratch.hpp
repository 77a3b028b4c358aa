#pragma once

#include <cstdlib>
#include <filesystem>

namespace scpipe {

// It needn't exist, since most runs never write there.
inline std::filesystem::path default_scratch() {
  const char* folder = std::getenv("TMPDIR");
  return folder == nullptr || *folder == '\0' ? "/tmp" : folder;
}

}  // namespace scpipe
