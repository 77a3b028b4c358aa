#include "pipeline/config/paths.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace scpipe {
namespace {

namespace fs = std::filesystem;

// Empty if there is no such user. The empty name stands for this process's.
std::string home_folder(const std::string& user) {
  const char* own = std::getenv("HOME");
  if (user.empty() && own != nullptr && *own != '\0') return own;
  const passwd* entry = user.empty() ? getpwuid(getuid()) : getpwnam(user.c_str());
  return entry != nullptr ? entry->pw_dir : "";
}

// The folder that holds all of an output's files, and its name there without the ending.
std::pair<fs::path, std::string> folder_and_stem(const fs::path& output) {
  const std::string path = output.lexically_normal();
  const size_t slash = path.rfind('/', path.find(kShardMark));
  std::string stem = fs::path(path.substr(slash + 1)).replace_extension();
  std::replace(stem.begin(), stem.end(), '/', '_');
  return {path.substr(0, slash + 1), with_shard(stem, "all")};
}

}  // namespace

PathPattern locate_pattern(const fs::path& folder, const std::string& path,
                           const std::string& place) {
  if (path.starts_with('~')) {
    const size_t slash = std::min(path.find('/'), path.size());
    if (const std::string home = home_folder(path.substr(1, slash - 1)); !home.empty()) {
      const size_t rest = path.find_first_not_of('/', slash);
      return {home, rest == std::string::npos ? "." : path.substr(rest), place};
    }
  }
  return {folder, path, place};
}

fs::path resolve_path(const fs::path& folder, const std::string& path) {
  const PathPattern located = locate_pattern(folder, path, "");
  return located.folder / located.pattern;
}

std::string with_shard(std::string path, std::string_view name) {
  for (size_t at = 0; (at = path.find(kShardMark, at)) != std::string::npos; at += name.size()) {
    path.replace(at, kShardMark.size(), name);
  }
  return path;
}

fs::path moved_along(const fs::path& file, const fs::path& from, const fs::path& to) {
  const auto [old_folder, old_stem] = folder_and_stem(from);
  const auto [folder, stem] = folder_and_stem(to);
  const std::string name = file.filename();
  if (stem == old_stem) {
    std::error_code ignored;
    const bool stays = folder == old_folder || fs::equivalent(folder, old_folder, ignored);
    return stays ? file : folder / name;
  }
  const bool shares_stem = !old_stem.empty() && name.starts_with(old_stem) &&
                           name.find_first_of("._-", old_stem.size()) == old_stem.size();
  return folder / (stem + (shares_stem ? name.substr(old_stem.size()) : "." + name));
}

std::string as_glob(const PathPattern& path) {
  std::string folder;
  for (const char letter : path.folder.string()) {
    const bool is_wildcard = letter == '*' || letter == '?' || letter == '[';
    folder += is_wildcard ? std::string{'[', letter, ']'} : std::string{letter};
  }
  return (fs::path(folder) / path.pattern).string();
}

}  // namespace scpipe
