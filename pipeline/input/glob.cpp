#include "pipeline/input/glob.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "core/error.hpp"
#include "io/files/unpack.hpp"

namespace scpipe {
namespace {

namespace fs = std::filesystem;

bool has_wildcards(const std::string& text) {
  return text.find_first_of("*?[") != std::string::npos;
}

// A broken link counts, so that reading it fails instead of its cells going missing.
bool is_there(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path.empty() ? "." : path, error));
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory &&
      error != std::errc::not_a_directory) {
    throw UserError("can't list {}: {}; check its permissions", folder.string(), error.message());
  }
  std::ranges::sort(names);
  return names;
}

std::string suggest_name(const std::string& missing, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (!name.ends_with(missing) || name.find_first_not_of('0') < name.size() - missing.size())
      continue;
    return fmt::format("did you mean '{}'? Spreadsheets drop leading zeros", name);
  }
  return suggest(missing, names);
}

}  // namespace

std::vector<fs::path> find_paths(const fs::path& folder, const std::string& pattern) {
  const fs::path literal = folder / pattern;
  const bool may_be_member = pattern.find_first_of("*?") == pattern.npos;
  if (is_there(literal) || (may_be_member && !archive_around(literal).empty())) return {literal};
  std::vector<fs::path> found{folder};
  for (const fs::path& part : fs::path(pattern)) {
    std::vector<fs::path> next;
    for (const fs::path& parent : found) {
      if (is_there(parent / part)) {
        next.push_back(parent / part);
      } else if (has_wildcards(part)) {
        for (const std::string& name : names_in(parent)) {
          if (fnmatch(part.c_str(), name.c_str(), FNM_PERIOD | FNM_NOESCAPE) == 0) {
            next.push_back(parent / name);
          }
        }
      }
    }
    found = std::move(next);
  }
  std::ranges::sort(found,
                    [](const fs::path& a, const fs::path& b) { return a.native() < b.native(); });
  return found;
}

std::string explain_no_match(const fs::path& folder, const std::string& pattern) {
  const fs::path whole = folder / pattern;
  std::string fault = has_wildcards(pattern) ? fmt::format("no file matches {}", whole.string())
                                             : fmt::format("{} does not exist", whole.string());
  fs::path reached;
  for (const fs::path& part : whole) {
    if (!is_there(reached / part)) {
      if (has_wildcards(part) && reached / part != whole) break;
      return fmt::format("{}; in {}, {}", fault, reached.empty() ? "." : reached.string(),
                         suggest_name(part, names_in(reached)));
    }
    reached /= part;
  }
  return fault;
}

}  // namespace scpipe
