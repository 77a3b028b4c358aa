#include "core/leftovers.hpp"

#include <exception>

#include "core/context.hpp"

namespace scpipe {
namespace {

void remove_tree(const std::filesystem::path& path) {
  // Another rank or thread may be adding or removing files in it at the same moment.
  constexpr int kTries = 5;
  std::error_code error;
  for (int attempt = 0; attempt < kTries && std::filesystem::exists(path, error); ++attempt) {
    std::filesystem::remove_all(path, error);
  }
}

}  // namespace

TemporaryPath::TemporaryPath(std::filesystem::path path)
    : all_(Context::current().leftovers), path_(std::move(path)) {
  const std::lock_guard lock(all_.mutex);
  all_.paths.push_back(this);
}

TemporaryPath::~TemporaryPath() {
  const std::lock_guard lock(all_.mutex);
  if (std::erase(all_.paths, this) == 0) return;
  if (all_.defers && std::uncaught_exceptions() > 0) {
    all_.deferred.push_back(std::move(path_));
  } else {
    remove_tree(path_);
  }
}

void TemporaryPath::release() {
  const std::lock_guard lock(all_.mutex);
  std::erase(all_.paths, this);
}

void Leftovers::remove() {
  mutex.lock();
  for (const TemporaryPath* temporary : paths) remove_tree(temporary->path());
  for (const std::filesystem::path& path : deferred) remove_tree(path);
}

}  // namespace scpipe
