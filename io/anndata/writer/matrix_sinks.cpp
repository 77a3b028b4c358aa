#include "io/anndata/writer/matrix_sinks.hpp"

#include <algorithm>
#include <stdexcept>

#include "io/anndata/writer/encoder.hpp"

namespace scpipe::output {
namespace {

void check_size(size_t given, int64_t declared) {
  if (static_cast<int64_t>(given) != declared) {
    throw std::logic_error("rows to be written don't have the declared number of values");
  }
}

class SparseSink final : public MatrixSink {
 public:
  SparseSink(Sink& files, const std::string& path, int64_t columns, DType type,
             std::vector<int64_t> offsets, int64_t most_narrow_entries, const std::string& twin)
      : layout_(files.layout()), offsets_(std::move(offsets)) {
    check_size(offsets_.size(), layout_.local_rows() + 1);
    std::vector<int64_t> my_entries;
    for (size_t file = 0; file < layout_.files(); ++file) {
      const Range rows = layout_.local_rows(file);
      my_entries.push_back(offsets_[rows.end] - offsets_[rows.begin]);
    }
    entries_ = files.spread(my_entries);

    // Each rank writes where its rows end; the leading zero is the owner's.
    Spread row_ends = layout_.rows();
    std::vector<DType> index_types;
    for (size_t file = 0; file < layout_.files(); ++file) {
      const bool wide = entries_.totals[file] > most_narrow_entries ||
                        std::max(columns, row_ends.totals[file]) > INT32_MAX;
      index_types.push_back(wide ? DType::i64 : DType::i32);
      ++row_ends.totals[file];
      ++row_ends.mine[file].end;
      if (!layout_.owns(file)) ++row_ends.mine[file].begin;
    }
    data_ = &files.add_numbers({path + "/data"}, {0}, entries_, std::vector(layout_.files(), type));
    NumberRows* indptr = nullptr;
    if (twin.empty()) {
      indices_ = &files.add_numbers({path + "/indices"}, {0}, entries_, index_types);
      indptr = &files.add_numbers({path + "/indptr"}, {0}, row_ends, index_types);
    }
    files.lay_out([&](size_t file) {
      NewNode group{path, encoded_as("csr_matrix")};
      const int64_t rows = layout_.rows().totals[file];
      group.attributes.push_back(
          {"shape", std::vector{rows, columns == AnnDataWriter::kSquare ? rows : columns}});
      std::vector nodes{group};
      for (const char* name : {"/indices", "/indptr"}) {
        if (!twin.empty()) nodes.push_back({path + name, {}, NewNode::Link{twin + name}});
      }
      return nodes;
    });
    for (size_t file = 0; indptr != nullptr && file < layout_.files(); ++file)
      write_row_ends(file, *indptr);
  }

  void write(Range rows, std::span<const int32_t> columns, TypedSpan values) override {
    if (rows.empty()) return;
    const size_t file = layout_.file_of(rows);
    check_size(values.size, offsets_[rows.end] - offsets_[rows.begin]);
    check_size(columns.size(), offsets_[rows.end] - offsets_[rows.begin]);
    const int64_t first = entry_in_file(file, rows.begin);
    if (indices_ != nullptr)
      indices_->write(file, first, TypedSpan::of(columns.data(), columns.size()));
    data_->write(file, first, values);
  }

 private:
  int64_t entry_in_file(size_t file, int64_t row) const {
    return entries_.mine[file].begin + offsets_[row] - offsets_[layout_.local_rows(file).begin];
  }

  void write_row_ends(size_t file, NumberRows& indptr) const {
    constexpr int64_t kRowsAtOnce = int64_t{1} << 18;
    const int64_t zero = 0;
    if (layout_.owns(file)) indptr.write(file, 0, TypedSpan::of(&zero, 1));
    const Range rows = layout_.local_rows(file);
    std::vector<int64_t> ends;
    for (int64_t first = rows.begin; first < rows.end; first += kRowsAtOnce) {
      ends.clear();
      for (int64_t row = first; row < std::min(first + kRowsAtOnce, rows.end); ++row) {
        ends.push_back(entry_in_file(file, row + 1));
      }
      indptr.write(file, layout_.row_in_file(file, first) + 1,
                   TypedSpan::of(ends.data(), ends.size()));
    }
  }

  const RowLayout& layout_;
  std::vector<int64_t> offsets_;
  Spread entries_;
  NumberRows* data_ = nullptr;
  NumberRows* indices_ = nullptr;
};

class DenseSink final : public MatrixSink {
 public:
  DenseSink(Sink& files, const std::string& path, int64_t columns, DType type)
      : layout_(files.layout()),
        columns_(columns),
        values_(files.add_numbers({path, encoded_as("array")}, {0, columns}, layout_.rows(),
                                  std::vector(layout_.files(), type))) {
    files.lay_out([](size_t /*file*/) { return std::vector<NewNode>(); });
  }

  void write(Range rows, std::span<const int32_t> /*columns*/, TypedSpan values) override {
    if (rows.empty()) return;
    check_size(values.size, rows.size() * columns_);
    const size_t file = layout_.file_of(rows);
    values_.write(file, layout_.row_in_file(file, rows.begin), values);
  }

 private:
  const RowLayout& layout_;
  int64_t columns_;
  NumberRows& values_;
};

}  // namespace

std::unique_ptr<MatrixSink> sparse_sink(Sink& files, const std::string& path, int64_t columns,
                                        DType type, std::vector<int64_t> offsets,
                                        int64_t most_narrow_entries, const std::string& twin) {
  return std::make_unique<SparseSink>(files, path, columns, type, std::move(offsets),
                                      most_narrow_entries, twin);
}

std::unique_ptr<MatrixSink> dense_sink(Sink& files, const std::string& path, int64_t columns,
                                       DType type) {
  return std::make_unique<DenseSink>(files, path, columns, type);
}

}  // namespace scpipe::output
