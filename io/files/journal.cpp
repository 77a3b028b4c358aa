#include "io/files/journal.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <set>

#include "core/file.hpp"
#include "core/log.hpp"

namespace scpipe::output {
namespace {

namespace fs = std::filesystem;

constexpr const char* kName = "renames";

// Tells a file from any that later has its name; empty if there is none.
std::string stamp_of(const fs::path& file) {
  struct stat status {};
  if (lstat(file.c_str(), &status) != 0) return {};
  return fmt::format("{} {}", status.st_ino, status.st_size);
}

}  // namespace

void write_journal(const fs::path& staging_folder, const std::vector<Move>& moves, bool sync) {
  const fs::path draft = staging_folder / "draft";
  const std::string shown = "in the output's folder " + staging_folder.parent_path().string();
  std::ofstream text(draft);
  for (const Move& move : moves) {
    for (const fs::path& file : {move.from, move.to}) {
      // Relative, since the whole folder may be moved before the next run.
      text << file.lexically_relative(staging_folder).native() << '\0' << stamp_of(file) << '\0';
    }
  }
  text.close();
  if (!text) fail_to_write(shown, errno);
  if (sync) sync_to_disk(draft, shown);
  if (std::rename(draft.c_str(), (staging_folder / kName).c_str()) != 0)
    fail_to_write(shown, errno);
  if (sync) sync_to_disk(staging_folder, shown);
}

void remove_journal(const fs::path& staging_folder) {
  unlink((staging_folder / kName).c_str());
}

bool has_journal(const fs::path& staging_folder) {
  return !stamp_of(staging_folder / kName).empty();
}

bool finish_journal(const fs::path& staging_folder) {
  struct stat status {};
  if (lstat((staging_folder / kName).c_str(), &status) != 0 || status.st_uid != geteuid())
    return false;
  std::ifstream text(staging_folder / kName);
  const auto next = [&](std::string& field) { return !std::getline(text, field, '\0').fail(); };
  std::set<fs::path> folders;
  for (std::string from, from_stamp, to, to_stamp;
       next(from) && next(from_stamp) && next(to) && next(to_stamp);) {
    const fs::path source = staging_folder / from;
    const fs::path target = staging_folder / to;
    const std::string there = stamp_of(target);
    if (stamp_of(source) != from_stamp || (!there.empty() && there != to_stamp)) continue;
    if (std::rename(source.c_str(), target.c_str()) != 0) return false;
    log::info("put {} in place, for a run that was killed while it did so",
              target.lexically_normal().string());
    folders.insert(target.parent_path());
  }
  for (const fs::path& folder : folders) sync_to_disk(folder, folder.string());
  return true;
}

}  // namespace scpipe::output
