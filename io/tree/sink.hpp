#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "core/table.hpp"
#include "io/tree/row_layout.hpp"

namespace scpipe::output {

struct Attribute {
  std::string name;
  std::variant<std::string, std::vector<std::string>, std::vector<int64_t>, bool> value;
};

// A group or an array to be written: where the AnnData encoding ends and the format begins.
struct NewNode {
  struct Group {};
  struct Null {};
  // Another name for an object that exists.
  struct Link {
    std::string target;
    bool replaces = false;  // whether the object loses its first name; for HDF5 alone
  };
  struct Numbers {
    std::vector<int64_t> shape;
    DType stored_type = DType::f64;
    TypedSpan values;
    std::shared_ptr<const void> holder;  // keeps `values` alive
    bool disposable = false;             // nothing else reads `values`
  };
  // Valid UTF-8 without NUL.
  struct Text {
    std::vector<int64_t> shape;
    std::shared_ptr<const Strings> strings;
  };
  // Plain numeric and text columns, or categorical text without missing values.
  struct Compound {
    Table fields;
  };

  std::string path;
  std::vector<Attribute> attributes;
  std::variant<Group, Null, Link, Numbers, Text, Compound> content;
  // The numbers or text are only this rank's rows, of all files.
  bool by_rows = false;
};

// `values` as bytes of type `type`: their own if they have it, else a copy in `room`. Only signed
// integers change their type.
std::span<const std::byte> stored_as(DType type, TypedSpan values, std::vector<std::byte>& room);

// Arrays that every file has, and whose rows are spread over the ranks. They take any threads.
class NumberRows {
 public:
  virtual ~NumberRows() = default;
  // `first_row` counts in the file.
  virtual void write(size_t file, int64_t first_row, TypedSpan values) = 0;
};

class TextRows {
 public:
  virtual ~TextRows() = default;
  // This rank's rows of one file. `strings` has those of all files.
  virtual void write(size_t file, const Strings& strings) = 0;
};

// Takes trees of one structure, whose rows are spread over the ranks, into HDF5, zarr or memory.
// Every call is collective, and takes the same few exchanges for any number of files.
class Sink {
 public:
  Sink(const std::vector<int64_t>& rows_per_file, bool can_own, int threads, Communicator& ranks)
      : ranks_(ranks), threads_(threads), layout_(rows_per_file, can_own, ranks) {}
  virtual ~Sink() = default;

  const RowLayout& layout() const { return layout_; }
  Spread spread(const std::vector<int64_t>& amounts) { return Spread::of(amounts, ranks_); }

  // These declare arrays for the next lay_out(). The first dimension of `shape` is ignored, and
  // `types` has one for each file.
  virtual NumberRows& add_numbers(const NewNode& node, std::vector<int64_t> shape, Spread rows,
                                  std::vector<DType> types) = 0;
  virtual TextRows& add_text(const NewNode& node, std::vector<int64_t> shape) = 0;
  // Creates in each file the groups that `parents` gives for it, and then the declared arrays.
  virtual void lay_out(const std::function<std::vector<NewNode>(size_t file)>& parents) = 0;
  // Writes the nodes, whole or by rows, on several threads.
  void write(const std::vector<NewNode>& nodes);
  // Not collective, and only for a file that this rank owns.
  virtual void write_whole(size_t file, const NewNode& node) = 0;
  // The same, but not before close() has written all rows. For nodes that move others.
  void write_last(size_t file, std::vector<NewNode> nodes) { last_nodes_[file] = std::move(nodes); }
  // Completes the files, and drops the name `scaffold`.
  virtual void close(const std::string& scaffold) = 0;

 protected:
  Communicator& ranks_;
  int threads_;
  RowLayout layout_;
  std::map<size_t, std::vector<NewNode>> last_nodes_;
};

// From how many rows this rank has for each file.
using SinkMaker = std::function<std::unique_ptr<Sink>(const std::vector<int64_t>& rows_per_file)>;

}  // namespace scpipe::output
