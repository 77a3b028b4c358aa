#pragma once

#include <algorithm>
#include <functional>
#include <mutex>

#include "io/tree/node.hpp"

namespace scpipe::tree {

// A matrix in a store, as its header describes it. It keeps no file open.
struct StoredMatrix {
  enum class Form : uint8_t { csr, csc, dense };

  // `group` has data, indices and indptr.
  static StoredMatrix sparse(const Node& group, Form form, int64_t rows, int64_t columns);
  static StoredMatrix dense(const Node& dataset);

  // Such as "CSR, gzip".
  std::string description() const;

  std::filesystem::path path;
  Opener open;
  std::string key;
  Form form = Form::dense;
  int64_t rows = 0, columns = 0, entries = 0;
  DType type = DType::f32;
  std::string compression;
  std::vector<int64_t> chunk_shape;  // of a dense one
  // For messages.
  std::function<std::string(int64_t row)> cell_name;
  ColumnNumbers kept_columns;  // null keeps all

  int64_t kept_count() const {
    return columns - (kept_columns ? std::ranges::count(*kept_columns, -1) : 0);
  }
  // -1 for a column that is left out.
  int64_t number_of(int64_t column) const {
    return kept_columns ? (*kept_columns)[column] : column;
  }
};

std::shared_ptr<MatrixSource> open_matrix(StoredMatrix matrix, const ReadOptions& options);

// The first of `offsets` whose row is impossible, as a BadRow; `first` is that of offsets[0].
void check_offsets(std::span<const int64_t> offsets, int64_t first, const StoredMatrix& matrix);

// A CSC matrix's indptr, checked.
std::vector<int64_t> csc_offsets(const StoredMatrix& matrix);
[[noreturn]] void refuse_csc_cell(const StoredMatrix& matrix, int64_t cell, int64_t gene);

// One open array, shared by the readers that are alive. It goes with the last of them,
// since the chunk tables of a thousand files add up.
class SharedArray {
 public:
  // `part` is such as "/data", or nothing. `root` is the open store, or is opened here if it is
  // needed.
  std::unique_ptr<ArrayReader> reader(const StoredMatrix& matrix, const char* part, NodePtr& root);

 private:
  std::mutex mutex_;
  std::weak_ptr<const OpenArray> array_;
};

// What open_matrix() chooses from.
std::shared_ptr<MatrixSource> open_csr(StoredMatrix matrix);
std::shared_ptr<MatrixSource> open_csc(StoredMatrix matrix, const ReadOptions& options);
std::shared_ptr<MatrixSource> open_csc_in_memory(StoredMatrix matrix, const ReadOptions& options);
std::shared_ptr<MatrixSource> open_dense(StoredMatrix matrix, const ReadOptions& options);

// What a reader takes from a dataset at a time: little enough to be still in the core's cache when
// it is packed.
constexpr int64_t kBatchBytes = 256 << 10;

}  // namespace scpipe::tree
