#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "io/anndata/writer/h5ad_writer.hpp"
#include "io/anndata/writer/row_dataset.hpp"

namespace scpipe::output {

// HDF5 files of one structure, whose rows are spread over the ranks. Every call is collective, and
// takes the same few exchanges for any number of files.
class FileSet {
 public:
  FileSet(const StagedFiles& staging, const std::vector<int64_t>& rows_per_file,
          const WriteOptions& options, Communicator& ranks);

  const RowLayout& layout() const { return layout_; }
  Spread spread(const std::vector<int64_t>& amounts) { return Spread::of(amounts, ranks_); }

  // These declare datasets for the next lay_out(). The first dimension of `shape` is ignored.
  NumberDataset& add_numbers(const Node& node, std::vector<int64_t> shape, Spread rows,
                             std::vector<DType> types);
  TextDataset& add_text(const Node& node, std::vector<int64_t> shape);
  // Creates in each file the objects that `parents` gives for it, and then the declared datasets.
  void lay_out(const std::function<std::vector<Node>(size_t file)>& parents);

  // Writes the nodes, whole or by rows, on several threads.
  void write(const std::vector<Node>& nodes);
  // Writes whole nodes that differ from file to file. Not collective.
  void write_own(const std::function<std::vector<Node>(size_t file)>& nodes);

  // Takes the guests' pending writes to the owners, and drops the name `scaffold`.
  void close(const std::string& scaffold);

 private:
  Communicator& ranks_;
  int threads_;
  RowLayout layout_;
  OwnedFiles owned_;
  PendingWrites pending_;
  Routes routes_;
  std::vector<std::unique_ptr<RowDataset>> datasets_;
  size_t laid_out_ = 0;
};

}  // namespace scpipe::output
