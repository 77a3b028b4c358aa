#include "io/hdf5/writer/owned_files.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/error.hpp"
#include "core/file.hpp"
#include "io/hdf5/writer/hdf5_objects.hpp"

namespace scpipe::output {
namespace {

constexpr size_t kMostOpen = 16;

// HDF5 buries the system's error among addresses and buffer sizes.
[[noreturn]] void report(const std::string& shown, const std::string& failure) {
  constexpr std::string_view kLabel = "errno = ";
  const size_t label = failure.rfind(kLabel);
  if (label == std::string::npos) throw SystemError("can't write {}: {}", shown, failure);
  fail_to_write(shown, static_cast<int>(std::strtol(&failure[label + kLabel.size()], nullptr, 10)));
}

}  // namespace

void OwnedFiles::with_file(size_t file, const std::function<void(hid_t)>& work) {
  guarded(file, [&] { work(open(file).handle); });
}

void OwnedFiles::with_dataset(size_t file, const std::string& path,
                              const std::function<void(hid_t)>& work) {
  guarded(file, [&] {
    Open& opened = open(file);
    hdf5::Handle& dataset = opened.datasets[path];
    if (!dataset.is_open()) {
      dataset = hdf5::Handle(H5Dopen2(opened.handle, path.c_str(), H5P_DEFAULT), "open " + path);
    }
    work(dataset);
  });
}

void OwnedFiles::close(size_t file) {
  guarded(file, [&] {
    Open& opened = open(file);
    hdf5::checked(H5Fflush(opened.handle, H5F_SCOPE_LOCAL), "finish writing");
    for (auto& dataset : opened.datasets) dataset.second.close();
    opened.handle.close();
    open_.pop_front();
  });
}

OwnedFiles::Open& OwnedFiles::open(size_t file) {
  const auto found =
      std::ranges::find_if(open_, [&](const Open& opened) { return opened.file == file; });
  if (found != open_.end()) {
    open_.splice(open_.begin(), open_, found);
  } else {
    if (open_.size() == kMostOpen) close(open_.back().file);
    const std::filesystem::path path = staging_.staged(file);
    open_.push_front(
        {file, created_[file] ? reopen_file(path) : create_file(path, user_block), {}});
    created_[file] = true;
  }
  return open_.front();
}

void OwnedFiles::guarded(size_t file, const std::function<void()>& work) {
  const auto lock = hdf5::lock();
  try {
    work();
  } catch (const hdf5::Failure& failure) {
    report(staging_.shown(file), failure.what());
  }
}

}  // namespace scpipe::output
