#include "io/files/staging_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "core/context.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/log.hpp"
#include "io/files/journal.hpp"

namespace scpipe::output {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".scpipe-staging-";
constexpr std::string_view kRandomPart = "XXXXXX";
constexpr std::string_view kLockName = "lock";

std::vector<fs::path> staging_folders_in(const fs::path& parent) {
  std::vector<fs::path> folders;
  std::error_code error;
  for (fs::directory_iterator entry(parent, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::error_code ignored;
    if (name.starts_with(kPrefix) && name.size() == kPrefix.size() + kRandomPart.size() &&
        fs::is_directory(entry->symlink_status(ignored))) {
      folders.push_back(entry->path());
    }
  }
  return folders;
}

bool holds_earlier_files(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(
      fs::directory_iterator(folder, ignored),
      [](const fs::directory_entry& entry) { return entry.path().extension() == kEarlierEnding; });
}

void remove_if_abandoned(const fs::path& folder) {
  std::error_code ignored;
  if (fs::is_empty(folder, ignored)) {
    rmdir(folder.c_str());  // fails if its run has made the lock meanwhile
    return;
  }
  // The lock is a folder's first file, so one without it was being removed.
  FileLock lock(folder / kLockName, O_RDWR | O_NOFOLLOW);
  if (!lock.is_open()) {
    if (errno == ENOENT) fs::remove_all(folder, ignored);
  } else if (lock.try_to_take() == FileLock::State::held) {
    if (has_journal(folder) ? finish_journal(folder) : !holds_earlier_files(folder)) {
      fs::remove_all(folder, ignored);
    } else {
      log::warn(
          "{} may have the only copies of a killed run's files; take what you need, and remove it",
          folder.string());
    }
  }
}

}  // namespace

FileLock::FileLock(const fs::path& path, int open_flags)
    : descriptor_(open(path.c_str(), open_flags | O_CLOEXEC, S_IRUSR | S_IWUSR)) {}

FileLock::~FileLock() {
  if (is_open()) close(descriptor_);
}

FileLock::State FileLock::try_to_take() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return State::held;
  return errno == EWOULDBLOCK ? State::busy : State::unavailable;
}

StagingFolder::StagingFolder(const fs::path& parent) {
  const std::string shown = "in the output's folder " + parent.string();
  const std::lock_guard uninterrupted(Context::current().leftovers.mutex);
  // Until the lock is held, another run may take the folder for an abandoned one.
  while (true) {
    std::string name = parent / (std::string(kPrefix) + std::string(kRandomPart));
    if (mkdtemp(name.data()) == nullptr) {
      if (errno == ENOSPC || errno == EDQUOT) fail_to_write(shown, errno);
      throw UserError("can't write {}: {}; choose another path", shown, errno_text(errno));
    }
    folder_.emplace(name);
    const fs::path lock_path = path() / kLockName;
    lock_.emplace(lock_path, O_RDWR | O_CREAT);
    if (!lock_->is_open()) {
      if (errno != ENOENT) fail_to_write(shown, errno);
    } else if (lock_->try_to_take() != FileLock::State::busy && fs::exists(lock_path)) {
      return;
    }
  }
}

bool StagingFolder::reaches(const fs::path& folder) const {
  struct stat here {};
  struct stat there {};
  if (stat(path().c_str(), &here) != 0 || stat(folder.c_str(), &there) != 0) return false;
  // Two mounts of one device can't be crossed either; Linux says so before it looks for the file.
  const bool same_mount =
      std::rename((path() / "absent").c_str(), (folder / "absent").c_str()) != 0 && errno != EXDEV;
  return here.st_dev == there.st_dev && same_mount;
}

void remove_abandoned_staging(const fs::path& parent) {
  for (const fs::path& folder : staging_folders_in(parent)) remove_if_abandoned(folder);
}

void finish_abandoned_renames(const fs::path& parent) {
  for (const fs::path& folder : staging_folders_in(parent)) {
    if (has_journal(folder)) remove_if_abandoned(folder);
  }
}

}  // namespace scpipe::output
