#include "io/tree/stored_matrix.hpp"

#include "core/limits.hpp"

namespace scpipe::tree {
namespace {

NodePtr list_of_numbers(const Node& group, const std::string& name) {
  NodePtr list = group.at(name);
  if (!list->is_number() || list->shape().empty() || list->row_size() != 1) {
    throw UnsupportedElement(list->key() + " is not a list of real numbers");
  }
  list->check_claim();
  return list;
}

}  // namespace

StoredMatrix StoredMatrix::sparse(const Node& group, Form form, int64_t rows, int64_t columns) {
  if (rows < 0 || columns < 0) group.damaged("has a negative shape");
  const NodePtr values = list_of_numbers(group, "data");
  const NodePtr indices = list_of_numbers(group, "indices");
  const NodePtr offsets = list_of_numbers(group, "indptr");
  if (values->rows() != indices->rows()) {
    group.damaged(fmt::format("has {} values but {} indices", values->rows(), indices->rows()));
  }
  if (offsets->rows() - 1 != (form == Form::csr ? rows : columns)) {
    group.damaged(fmt::format("is said to be {} x {}, which its indptr of {} entries doesn't fit",
                              rows, columns, offsets->rows()));
  }
  return {.path = group.path(),
          .open = group.opener(),
          .key = group.key(),
          .form = form,
          .rows = rows,
          .columns = columns,
          .entries = values->rows(),
          .type = values->type().number,
          .compression =
              values->compression().empty() ? indices->compression() : values->compression()};
}

StoredMatrix StoredMatrix::dense(const Node& dataset) {
  if (!dataset.is_number() || dataset.shape().empty() || dataset.shape().size() > 2) {
    throw UnsupportedElement(dataset.key() + " is not a matrix of real numbers");
  }
  // Chunks of zeros need not be written, but a contiguous matrix is there in full.
  if (dataset.chunk_shape().empty()) dataset.check_claim();
  return {.path = dataset.path(),
          .open = dataset.opener(),
          .key = dataset.key(),
          .rows = dataset.rows(),
          .columns = dataset.row_size(),
          .entries = dataset.rows() * dataset.row_size(),
          .type = dataset.type().number,
          .compression = dataset.compression(),
          .chunk_shape = dataset.chunk_shape()};
}

std::string StoredMatrix::description() const {
  const std::string name = form == Form::csr ? "CSR" : (form == Form::csc ? "CSC" : "dense");
  return compression.empty() ? name : name + ", " + compression;
}

std::shared_ptr<MatrixSource> open_matrix(StoredMatrix matrix, const ReadOptions& options) {
  switch (matrix.form) {
    case StoredMatrix::Form::csr:
      return open_csr(std::move(matrix));
    case StoredMatrix::Form::csc:
      return options.in_memory.contains(matrix.path)
                 ? open_csc_in_memory(std::move(matrix), options)
                 : open_csc(std::move(matrix), options);
    default:
      return open_dense(std::move(matrix), options);
  }
}

void check_offsets(std::span<const int64_t> offsets, int64_t first, const StoredMatrix& matrix) {
  if (first == 0 && offsets[0] != 0) {
    throw BadRow(0, fmt::format("{}/indptr starts at {}, not at 0", matrix.key, offsets[0]));
  }
  for (size_t i = 0; i + 1 < offsets.size(); ++i) {
    const auto row = static_cast<int64_t>(i);
    const int64_t begin = offsets[i];
    const int64_t end = offsets[i + 1];
    if (end < begin || begin < 0) {
      throw BadRow(row, fmt::format("{}/indptr decreases from {} to {}{}", matrix.key, begin, end,
                                    matrix.entries > INT32_MAX || end < 0
                                        ? ", as a 32-bit one does when it overflows"
                                        : ""));
    }
    if (end > matrix.entries) {
      throw BadRow(row, fmt::format("{}/indptr reaches {}, but there are only {} values",
                                    matrix.key, end, matrix.entries));
    }
    if (matrix.form == StoredMatrix::Form::csr && end - begin > limits::kMostRowEntries) {
      throw BadRow(row, fmt::format("{}/indptr gives it {} values, and the limit is {}", matrix.key,
                                    end - begin, limits::kMostRowEntries));
    }
  }
}

std::unique_ptr<ArrayReader> SharedArray::reader(const StoredMatrix& matrix, const char* part,
                                                 NodePtr& root) {
  const std::scoped_lock guard(mutex_);
  auto array = array_.lock();
  if (!array) {
    if (!root) root = matrix.open();
    const NodePtr node = root->at(matrix.key + part);
    if (!node->is_number()) throw UnsupportedElement(node->key() + " doesn't hold numbers");
    array_ = array = node->open();
  }
  return array->reader();
}

}  // namespace scpipe::tree
