#pragma once

#include <filesystem>
#include <optional>

#include "core/leftovers.hpp"

namespace scpipe::output {

// An exclusive advisory lock, which the system releases however the process ends.
class FileLock {
 public:
  enum class State { held, busy, unavailable };

  FileLock(const std::filesystem::path& path, int open_flags);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  bool is_open() const { return descriptor_ >= 0; }
  State try_to_take();

 private:
  int descriptor_;
};

// Of an earlier output that has made way.
inline constexpr const char* kEarlierEnding = ".old";

// A hidden folder for one run's unfinished files. A lock inside shows that the run is alive.
class StagingFolder {
 public:
  explicit StagingFolder(const std::filesystem::path& parent);

  const std::filesystem::path& path() const { return folder_->path(); }
  // Leaves it for the next run.
  void abandon() { folder_->release(); }
  // Whether a file can be renamed from here to that folder.
  bool reaches(const std::filesystem::path& folder) const;

 private:
  // The lock is closed first: NFS can't remove a folder that holds an open file.
  std::optional<TemporaryPath> folder_;
  std::optional<FileLock> lock_;
};

// Removes the staging folders in `parent` that killed runs left behind, after finishing the renames
// that one had begun.
void remove_abandoned_staging(const std::filesystem::path& parent);
// Only the latter, for a run that reads the folder.
void finish_abandoned_renames(const std::filesystem::path& parent);

}  // namespace scpipe::output
