#pragma once

#include <filesystem>

#include "core/range.hpp"
#include "core/table.hpp"

namespace scpipe::tenx {

// A file that names the cells or the features of an mtx file, one on each line. It may be as R or a
// spreadsheet saves it: with a header, row numbers, quotes or commas.
class NameList {
 public:
  explicit NameList(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  int64_t lines() const { return lines_; }
  int64_t names() const { return lines_ - (has_header_ ? 1 : 0); }
  // Whether it has so many, with its first line as a name or as a header.
  bool may_have(int64_t names) const;
  // Settles which, after may_have().
  void expect(int64_t names);
  bool has_more_columns() const { return fields_ - (skips_field_ ? 1 : 0) > 1; }

  Strings first_column(Range rows) const;
  // With the columns that scanpy's read_10x_mtx gives, from an id, a name and a type.
  Table features() const;
  // Those after the first, where a header names them.
  Table further_columns() const;

 private:
  std::vector<std::string_view> fields_of(std::string_view line) const;
  template <typename Take>
  void for_each_row(const Take& take) const;

  std::filesystem::path path_;
  int64_t lines_ = 0;
  char separator_ = '\t';
  size_t fields_ = 1;
  std::string first_line_, second_line_;
  std::vector<std::string> headings_;
  bool has_header_ = false, skips_field_ = false;
};

}  // namespace scpipe::tenx
