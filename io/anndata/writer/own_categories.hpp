#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/element.hpp"
#include "io/tree/row_layout.hpp"

namespace scpipe::output {

// Gives each of several files only the categories that its own rows have, as slicing does in
// anndata. All files' in every file would grow with the square of their number.
class OwnCategories {
 public:
  OwnCategories(const RowLayout& layout, Communicator& ranks) : layout_(layout), ranks_(ranks) {}

  // Collective. Renumbers the codes of this rank's rows, and returns the most categories that a
  // file has. Nothing where the files have most of them anyway, so that cell types and clusters
  // keep one list.
  std::optional<size_t> add(const std::string& column_path, const Column& categories,
                            std::span<int32_t> codes);
  // Takes the colours of obs's columns out of uns, to be cut like their categories.
  void take_colours(Mapping& uns);

  // The lists that this file gets, with their paths.
  std::vector<std::pair<std::string, Column>> of_file(size_t file) const;

 private:
  struct Listed {
    std::string column_path;
    Column categories;
    std::vector<std::vector<int32_t>> used;  // by each file, in ascending order
    std::string colours_path;
    Column colours;
  };

  const RowLayout& layout_;
  Communicator& ranks_;
  std::vector<Listed> columns_;
};

}  // namespace scpipe::output
