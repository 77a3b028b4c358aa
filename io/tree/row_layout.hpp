#pragma once

#include <vector>

#include "core/communicator.hpp"
#include "core/range.hpp"

namespace scpipe::output {

// How something that every file has, such as rows or entries, is spread over the ranks.
struct Spread {
  std::vector<int64_t> totals;  // for each file
  std::vector<Range> mine;      // this rank's place in each file

  // Collective, and of one size for any number of files: `amounts` has this rank's for each file.
  static Spread of(const std::vector<int64_t>& amounts, Communicator& ranks);
};

// Which ranks have rows in which file. A file's owner writes its structure; the other ranks
// with rows in it are its guests.
class RowLayout {
 public:
  // Collective. The owner is the first rank with rows; rank 0 stands in if there is none, or if
  // that rank passes false for `can_own`.
  RowLayout(const std::vector<int64_t>& rows_per_file, bool can_own, Communicator& ranks);

  size_t files() const { return owners_.size(); }
  const Spread& rows() const { return rows_; }
  int owner(size_t file) const { return owners_[file]; }
  bool owns(size_t file) const { return owners_[file] == rank_; }
  const std::vector<int>& guests(size_t file) const { return guests_[file]; }
  bool is_guest(size_t file) const { return !owns(file) && !rows_.mine[file].empty(); }

  // These two count among the rows of this rank.
  Range local_rows(size_t file) const { return {starts_[file], starts_[file + 1]}; }
  int64_t local_rows() const { return starts_.back(); }
  size_t file_of(Range local_rows) const;
  int64_t row_in_file(size_t file, int64_t local_row) const {
    return rows_.mine[file].begin + local_row - starts_[file];
  }

 private:
  int rank_;
  Spread rows_;
  std::vector<int> owners_;
  std::vector<std::vector<int>> guests_;
  std::vector<int64_t> starts_{0};
};

}  // namespace scpipe::output
