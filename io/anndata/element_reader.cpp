#include "io/anndata/element_reader.hpp"

#include <algorithm>
#include <numeric>

#include "core/limits.hpp"
#include "io/anndata/frame_reader.hpp"

namespace scpipe::h5ad {
namespace {

using tree::Node;
using tree::StoredMatrix;

// "csr", "csc", or something else for a group that is no sparse matrix.
std::string sparse_format(const Node& group) {
  const std::string encoding = group.text("encoding-type");
  if (encoding == "csr_matrix" || encoding == "csc_matrix") return encoding.substr(0, 3);
  if (!encoding.empty() || group.has_attribute("h5sparse_format"))
    return group.text("h5sparse_format");
  // R's writers may leave the mark out. The shape tells, unless it is square.
  const std::vector<int64_t> shape = group.integers("shape");
  if (shape.size() != 2 || shape[0] == shape[1] || !group.has("indptr")) return {};
  return group.at("indptr")->rows() == shape[0] + 1 ? "csr" : "csc";
}

// A range of a sparse matrix's rows if it is CSR, or of its columns.
SparseArray read_compressed(const Node& group, const StoredMatrix& matrix, Range lines) {
  SparseArray part{.columns =
                       matrix.form == StoredMatrix::Form::csr ? matrix.columns : matrix.rows};
  group.at("indptr")->open()->reader()->integers({lines.begin, lines.end + 1}, part.offsets);
  try {
    tree::check_offsets(part.offsets, lines.begin, matrix);
  } catch (const BadRow& fault) {
    tree::report_damage(matrix.path, fault.what());
  }
  const Range entries = lines.empty() ? Range{} : Range{part.offsets.front(), part.offsets.back()};
  for (int64_t& offset : part.offsets) offset = lines.empty() ? 0 : offset - entries.begin;
  part.values = group.at("data")->read_numbers(entries);
  part.values.shape = {entries.size()};
  std::vector<int64_t> indices;
  group.at("indices")->open()->reader()->integers(entries, indices);
  part.indices.reserve(indices.size());
  for (const int64_t index : indices) {
    if (index < 0 || index >= part.columns) {
      group.damaged(fmt::format("has the index {}, which is outside its shape", index));
    }
    part.indices.push_back(static_cast<int32_t>(index));
  }
  return part;
}

// These rows of the transposed matrix.
SparseArray transpose(const SparseArray& matrix, Range rows) {
  SparseArray result{.columns = static_cast<int64_t>(matrix.offsets.size()) - 1};
  const auto is_kept = [&](int64_t row) { return row >= rows.begin && row < rows.end; };
  result.offsets.assign(rows.size() + 1, 0);
  for (const int32_t row : matrix.indices) {
    if (is_kept(row)) ++result.offsets[row - rows.begin + 1];
  }
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  result.indices.resize(result.offsets.back());
  result.values = Array::zeros(matrix.values.type, {result.offsets.back()});
  const size_t width = size_of(matrix.values.type);
  std::vector<int64_t> next = result.offsets;
  for (int32_t column = 0; column < result.columns; ++column) {
    for (int64_t from = matrix.offsets[column]; from < matrix.offsets[column + 1]; ++from) {
      if (!is_kept(matrix.indices[from])) continue;
      const int64_t to = next[matrix.indices[from] - rows.begin]++;
      result.indices[to] = column;
      std::memcpy(&result.values.bytes[to * width], &matrix.values.bytes[from * width], width);
    }
  }
  return result;
}

class ElementReader {
 public:
  struct Cut {
    Range rows;
    int64_t total_rows = 0;
  };

  ElementReader(std::optional<Cut> cut, std::set<std::string> skipped)
      : cut_(cut), skipped_(std::move(skipped)) {}

  Element read(const Node& node, int depth) {
    if (++elements_ > limits::kMostElements) {
      throw UnsupportedElement(
          fmt::format("it has more than the limit of {} elements", limits::kMostElements));
    }
    if (is_none(node)) return {};
    if (!node.is_group()) return read_dataset(node);
    if (!sparse_format(node).empty()) return {read_sparse(node)};
    const std::string encoding = node.text("encoding-type");
    if (encoding == "dataframe" || node.has_attribute("_index")) {
      const FrameReader frame(node.shared_from_this(), {});
      const Range rows = rows_of(node, frame.rows());
      Table table = frame.columns(rows, nullptr);
      table.index = frame.index(rows);
      return {std::move(table)};
    }
    if (encoding == "categorical" || encoding.starts_with("nullable-")) {
      return {read_column(node, rows_of(node, column_rows(node)))};
    }
    if (!encoding.empty() && encoding != "dict") {
      throw UnsupportedElement(
          fmt::format("{} has the encoding '{}', which scpipe can't hold", node.key(), encoding));
    }
    return {read_mapping(node, depth)};
  }

 private:
  Range rows_of(const Node& node, int64_t rows) const {
    if (!cut_) return {0, rows};
    if (rows != cut_->total_rows) {
      throw UnsupportedElement(
          fmt::format("{} has {} rows in place of {}", node.key(), rows, cut_->total_rows));
    }
    return cut_->rows;
  }

  Mapping read_mapping(const Node& group, int depth) {
    if (depth > limits::kDeepestElement) {
      throw UnsupportedElement(
          fmt::format("it is nested deeper than the limit of {}", limits::kDeepestElement));
    }
    Mapping mapping;
    for (const std::string& name : group.names()) {
      if (skipped_.contains(group.key() + "/" + name)) continue;
      mapping.entries.push_back({name, read(*group.at(name), depth + 1)});
    }
    return mapping;
  }

  Element read_dataset(const Node& dataset) const {
    if (cut_ && dataset.shape().empty()) throw UnsupportedElement(dataset.key() + " has no rows");
    const Range rows = rows_of(dataset, dataset.rows());
    if (dataset.is_records()) {
      // h5py's complex numbers are records too.
      if (dataset.shape().size() != 1) {
        throw UnsupportedElement(dataset.key() + " has records or complex numbers, but is no list");
      }
      Records records;
      for (const std::string& name : dataset.names()) {
        records.fields.set(name, read_column(*dataset.at(name), rows));
      }
      return {std::move(records)};
    }
    if (dataset.type().is_text()) {
      TextArray texts{dataset.shape(), dataset.read_text(rows)};
      if (!texts.shape.empty()) texts.shape[0] = rows.size();
      return {std::move(texts)};
    }
    if (!dataset.type().labels.empty() && dataset.shape().size() == 1) {
      return {read_column(dataset, rows)};
    }
    return {dataset.read_numbers(rows)};
  }

  SparseArray read_sparse(const Node& group) const {
    const StoredMatrix matrix = describe_matrix(group);
    // Nothing stored accounts for the rows of a CSC matrix, and each gets an offset here.
    const int64_t most_rows = cut_ ? INT32_MAX : std::max(limits::kMostGenes, group.file_bytes());
    if (matrix.rows > std::min<int64_t>(most_rows, INT32_MAX) || matrix.columns > INT32_MAX) {
      throw UnsupportedElement(
          fmt::format("{} is too large, at {} x {}", group.key(), matrix.rows, matrix.columns));
    }
    const Range rows = rows_of(group, matrix.rows);
    if (matrix.form == StoredMatrix::Form::csr) return read_compressed(group, matrix, rows);
    return transpose(read_compressed(group, matrix, {0, matrix.columns}), rows);
  }

  std::optional<Cut> cut_;
  std::set<std::string> skipped_;
  int64_t elements_ = 0;
};

}  // namespace

bool is_none(const Node& node) {
  return node.is_null() || node.text("encoding-type") == "null";
}

StoredMatrix describe_matrix(const Node& node) {
  if (!node.is_group()) return StoredMatrix::dense(node);
  const std::string format = sparse_format(node);
  if (format != "csr" && format != "csc") {
    throw UnsupportedElement(fmt::format(
        "{} is neither a dense matrix nor marked as a CSR or CSC one (its encoding-type is '{}')",
        node.key(), node.text("encoding-type")));
  }
  const std::vector<int64_t> shape =
      node.integers(node.has_attribute("shape") ? "shape" : "h5sparse_shape");
  if (shape.size() != 2) node.damaged("has no attribute 'shape' with two numbers");
  return StoredMatrix::sparse(node,
                              format == "csr" ? StoredMatrix::Form::csr : StoredMatrix::Form::csc,
                              shape[0], shape[1]);
}

Element read_element(const Node& node, const std::set<std::string>& skipped) {
  return ElementReader(std::nullopt, skipped).read(node, 1);
}

Element read_element_rows(const Node& node, Range rows, int64_t total_rows) {
  return ElementReader(ElementReader::Cut{rows, total_rows}, {}).read(node, 1);
}

}  // namespace scpipe::h5ad
