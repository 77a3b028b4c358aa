#pragma once

#include <filesystem>
#include <mutex>
#include <vector>

namespace scpipe {

class TemporaryPath;

// A run's temporary files, for a process that ends without unwinding.
struct Leftovers {
  // Removes them all. The process must exit next: other threads now block on them.
  void remove();

  // While this is held, remove() waits. For a series of renames that must not be cut in half.
  std::recursive_mutex mutex;
  // Whether a path whose owner an exception destroys stays until remove(). Otherwise another thread
  // or rank could miss it, and report that before the true cause is heard.
  bool defers = false;
  std::vector<const TemporaryPath*> paths;
  std::vector<std::filesystem::path> deferred;
};

// Owns a temporary file or folder: removes it with all it holds on destruction, and also when a
// failed run ends the process without unwinding.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::filesystem::path path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  const std::filesystem::path& path() const { return path_; }
  // Leaves the removal to someone else.
  void release();

 private:
  Leftovers& all_;
  std::filesystem::path path_;
};

}  // namespace scpipe
