#pragma once

#include <functional>
#include <list>
#include <map>
#include <string>

#include "io/files/staging.hpp"
#include "io/hdf5/library.hpp"

namespace scpipe::output {

// The staged files whose HDF5 structure this rank writes, from any threads. Only the few that were
// used last stay open. Each call holds the HDF5 lock, and a failure is a SystemError that names the
// output.
class OwnedFiles {
 public:
  OwnedFiles(const StagedFiles& staging, int64_t user_block_bytes)
      : user_block(user_block_bytes), staging_(staging), created_(staging.files(), false) {}

  // Creates the file on first use.
  void with_file(size_t file, const std::function<void(hid_t)>& work);
  void with_dataset(size_t file, const std::string& path, const std::function<void(hid_t)>& work);
  void close(size_t file);

  const int64_t user_block;  // HDF5's addresses count from its end

 private:
  struct Open {
    size_t file;
    hdf5::Handle handle;
    std::map<std::string, hdf5::Handle> datasets;
  };

  Open& open(size_t file);
  void guarded(size_t file, const std::function<void()>& work);

  const StagedFiles& staging_;
  std::vector<bool> created_;
  std::list<Open> open_;  // the last used first
};

}  // namespace scpipe::output
