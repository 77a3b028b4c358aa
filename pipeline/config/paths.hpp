#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace scpipe {

// A path or glob. `folder` is taken literally, whatever characters it has.
struct PathPattern {
  std::filesystem::path folder;
  std::string pattern;  // relative to `folder`, or absolute
  std::string place;
};

// Both take a path as it was written, which may start with `~` and is else relative to `folder`.
PathPattern locate_pattern(const std::filesystem::path& folder, const std::string& path,
                           const std::string& place);
std::filesystem::path resolve_path(const std::filesystem::path& folder, const std::string& path);

// In an output's path, it asks for a file for each shard.
inline constexpr std::string_view kShardMark = "{shard}";
std::string with_shard(std::string path, std::string_view name);

// Where `file` goes when the output moves from `from`, which may be empty, to `to`: into the new
// output's folder, and under a name that starts as the new output's does.
std::filesystem::path moved_along(const std::filesystem::path& file,
                                  const std::filesystem::path& from,
                                  const std::filesystem::path& to);

// One glob that matches the same paths.
std::string as_glob(const PathPattern& path);

}  // namespace scpipe
