#pragma once

#include "core/table.hpp"
#include "io/tree/node.hpp"

namespace scpipe::h5ad {

// The rows of a column in any of AnnData's encodings: a list, or a group of lists.
int64_t column_rows(const tree::Node& column);
Column read_column(const tree::Node& column, Range rows);

// A data frame: a group of columns or, before anndata 0.7, a list of records.
class FrameReader {
 public:
  struct Dialect {
    // For records: the group that has the categories of a field as NAME_categories.
    tree::NodePtr categories;
    // Written by R, whose missing integer is the least 32-bit one.
    bool from_r = false;
  };

  FrameReader(tree::NodePtr frame, Dialect dialect);

  int64_t rows() const { return rows_; }
  // Row numbers, if the frame has no index.
  Strings index(Range rows) const;
  // Without the index. A column that can't be held is left out and noted in `left_out`; without
  // that list it is an UnsupportedElement.
  Table columns(Range rows, std::vector<std::string>* left_out) const;
  // A whole column, if the frame has it.
  std::optional<Column> find(const std::string& name) const;
  // Whether this field of records holds the codes of categories that are stored apart.
  bool has_categories_apart(const std::string& name) const;

 private:
  std::vector<std::string> column_names() const;
  Column column(const std::string& name, Range rows) const;

  tree::NodePtr frame_;
  Dialect dialect_;
  std::string index_key_;  // empty if there is no index
  int64_t rows_ = 0;
};

}  // namespace scpipe::h5ad
