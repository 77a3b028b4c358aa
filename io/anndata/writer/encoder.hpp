#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/communicator.hpp"
#include "core/element.hpp"
#include "io/anndata/writer/own_categories.hpp"
#include "io/tree/sink.hpp"

namespace scpipe::output {

// The two attributes that tell anndata how to read an object.
std::vector<Attribute> encoded_as(const std::string& type);

// Turns elements into the groups, datasets and attributes of the AnnData format, parents first.
// Large arrays are shared with the nodes and not copied.
class Encoder {
 public:
  // For elements that this rank holds whole.
  Encoder(std::vector<NewNode>& nodes, bool keep_none) : nodes_(nodes), keep_none_(keep_none) {}

  // The rows of all ranks.
  struct Rows {
    Communicator& ranks;
    OwnCategories* categories;                      // null for one file
    std::string names_path;                         // the dataset that is every table's index
    std::function<bool(const Strings&)> are_names;  // of this rank's rows
  };
  // For elements of which each rank holds its rows. Every call is then collective.
  Encoder(std::vector<NewNode>& nodes, const Rows& rows) : nodes_(nodes), rows_(&rows) {}

  void group(const std::string& path, const std::string& encoding);
  void element(const std::string& path, Element element);
  void table(const std::string& path, Table table);
  // obsm, varm or varp, where anndata takes only arrays, matrices and tables with the axis's index.
  // Sparse matrices that are spread over ranks are not encoded but returned, with their paths.
  Mapping aligned(const std::string& path, Mapping mapping, const Strings& index);

 private:
  using SharedColumn = std::shared_ptr<const Column>;

  Communicator& ranks() { return rows_ != nullptr ? rows_->ranks : alone_; }
  void array(const std::string& path, Array array);
  void numbers(const std::string& path, TypedSpan values, DType stored_type,
               std::shared_ptr<const void> holder);
  void text(const std::string& path, std::shared_ptr<const Strings> strings,
            std::vector<int64_t> shape);
  void column(const std::string& path, const SharedColumn& column);
  void categorical(const std::string& path, const SharedColumn& column);
  bool is_index(const Column& column, const Strings& index);
  void index(const std::string& path, Table& table);
  void records(const std::string& path, Table fields);
  void sparse(const std::string& path, SparseArray matrix);
  void mapping(const std::string& path, Mapping mapping);

  std::vector<NewNode>& nodes_;
  const Rows* rows_ = nullptr;
  bool keep_none_ = false;
  Communicator alone_;
};

}  // namespace scpipe::output
