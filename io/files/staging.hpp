#pragma once

#include <filesystem>
#include <list>
#include <set>
#include <string>
#include <vector>

#include "core/communicator.hpp"
#include "io/files/journal.hpp"
#include "io/files/staging_folder.hpp"

namespace scpipe::output {

class StagedFiles;

// Keeps a run's outputs of any format out of sight until all are whole. Rank 0 checks the paths,
// makes the hidden folders and gives the files their names. Without commit(), all is removed.
class Staging {
 public:
  // Collective. A UserError if an output can't be written or is one of `inputs`. With `sync`,
  // commit() returns only when the disk has the files.
  Staging(std::vector<std::filesystem::path> outputs,
          const std::vector<std::filesystem::path>& inputs, Communicator& ranks, bool sync = true);

  // `count` outputs, from this one on.
  StagedFiles files_from(const std::filesystem::path& first, size_t count = 1);
  StagedFiles all_files();

  // On rank 0: a file of an earlier run that is to get another name when the outputs get theirs.
  void also_move(Move move) { other_moves_.push_back(std::move(move)); }

  // Collective.
  void commit(int threads);

 private:
  friend class StagedFiles;

  struct Folder {
    std::filesystem::path path;
    bool is_visible = true;
    bool allows_shared_writes = true;
  };

  void make_folders();
  std::filesystem::path staged(size_t file) const;
  void rename_all();

  std::vector<std::filesystem::path> outputs_;
  Communicator& ranks_;
  bool sync_;
  std::vector<Folder> folders_;  // one for each file system
  std::vector<uint32_t> folder_of_;
  std::vector<size_t> written_;
  std::list<TemporaryPath> joined_;  // on the other ranks, which may outlive rank 0

  // On rank 0.
  std::vector<std::filesystem::path> targets_;
  std::set<std::filesystem::path> changed_folders_;
  std::vector<Move> other_moves_;
  std::list<StagingFolder> made_;
};

// The outputs that one writer makes, numbered from 0.
class StagedFiles {
 public:
  StagedFiles(Staging& staging, size_t first, size_t count)
      : staging_(&staging), first_(first), count_(count) {}

  size_t files() const { return count_; }
  // Where the file is to be created.
  std::filesystem::path staged(size_t file) const { return staging_->staged(first_ + file); }
  // Its name in messages.
  std::string shown(size_t file) const { return staging_->outputs_[first_ + file].string(); }
  // Into a file that has its full length. Any threads and ranks may write different ranges at once.
  void write(size_t file, int64_t address, std::span<const std::byte> bytes) const;

  bool syncs() const { return staging_->sync_; }
  // Whether this rank's host has the staging folders. Rank 0's always has.
  bool is_visible() const { return all_folders(&Staging::Folder::is_visible); }
  // Whether this rank can safely write into a file that another rank writes too.
  bool allows_shared_writes() const { return all_folders(&Staging::Folder::allows_shared_writes); }

  // This rank wrote to the file, and has closed it.
  void note_written(size_t file) const { staging_->written_.push_back(first_ + file); }

 private:
  bool all_folders(bool Staging::Folder::*quality) const;

  Staging* staging_;
  size_t first_, count_;
};

}  // namespace scpipe::output
