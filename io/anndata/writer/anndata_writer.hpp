#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/communicator.hpp"
#include "core/element.hpp"
#include "core/range.hpp"
#include "io/tree/sink.hpp"

namespace scpipe {

// Takes the rows of one matrix, each once, in any order and from any number of threads, with no
// communication. Rows are counted among those that this rank writes; a call stays within one file.
class MatrixSink {
 public:
  virtual ~MatrixSink() = default;
  // `values` has the type that was declared. `columns` is empty for a dense matrix.
  virtual void write(Range rows, std::span<const int32_t> columns, TypedSpan values) = 0;
};

// Writes one or more AnnData from all ranks, to a sink. Taken in rank order, the ranks' rows are
// the files' rows in file order. Calls are collective unless they say otherwise.
class AnnDataWriter {
 public:
  // A sparse matrix with more than `most_narrow_entries` in one file has 64-bit index arrays.
  AnnDataWriter(output::SinkMaker make_sink, Communicator& ranks,
                int64_t most_narrow_entries = INT32_MAX)
      : make_sink_(std::move(make_sink)),
        ranks_(ranks),
        most_narrow_entries_(most_narrow_entries) {}

  // Before anything else, and for an HDF5 sink alone.
  void write_as_mudata() { is_mudata_ = true; }

  // How many rows this rank has for each file. Comes before everything below.
  void set_rows(const std::vector<int64_t>& rows_per_file);

  // As `columns` of a sparse matrix: in each file, as many as the file has rows.
  static constexpr int64_t kSquare = -1;

  // `key` is "X", "layers/NAME", "raw/X", "obsm/NAME" or "obsp/NAME". `row_entries` has the number
  // of entries in each of this rank's rows. The sink lives as long as the writer. These may be
  // called while other threads write to earlier sinks or write the names. A matrix that `is_like_x`
  // has its entries where X has, and the file holds their places once.
  MatrixSink& add_sparse(const std::string& key, int64_t columns, DType type,
                         std::span<const uint32_t> row_entries, bool is_like_x = false);
  MatrixSink& add_dense(const std::string& key, int64_t columns, DType type);

  // The names of this rank's rows. Not collective, and meant for a background thread: it writes
  // what this rank can write alone, and keeps the rest for finish().
  void write_cell_names(Strings names);

  struct Annotations {
    // This rank's rows, without an index. Kinds, types and categories are the same on every rank.
    Table obs;
    Mapping obsm;  // a dense entry that add_dense() has written is passed over
    // The same on every rank, and in every file.
    Table var;
    Mapping varm, varp, uns;
    Table raw_var;  // these two are written only if there is a "raw/X"
    Mapping raw_varm;
    // Texts with one for each file, of which a file gets its own in a list, by their paths.
    std::vector<std::pair<std::string, Strings>> one_for_each_file;
    // None is left out unless this is set, since anndata opens a file with one only from 0.12 on.
    bool keep_none = false;
  };
  // After the calls above have returned.
  void finish(Annotations annotations);

 private:
  output::Sink& files();
  std::string place_for(const std::string& key);
  void write_sparse_rows(const std::string& path, SparseArray matrix);

  output::SinkMaker make_sink_;
  Communicator& ranks_;
  int64_t most_narrow_entries_;
  std::unique_ptr<output::Sink> files_;
  std::vector<std::unique_ptr<MatrixSink>> sinks_;
  std::map<std::string, std::vector<std::string>> matrix_names_;
  bool has_x_ = false, has_raw_ = false, is_mudata_ = false;
  output::TextRows* names_ = nullptr;
  std::pair<size_t, size_t> names_fingerprint_;
  bool names_repaired_ = false;
};

}  // namespace scpipe
