#include <algorithm>

#include "io/row_sorter.hpp"
#include "io/tree/stored_matrix.hpp"

namespace scpipe::tree {
namespace {

// A band is the rows of one chunk, across all columns. This is the most that a reader holds of one.
constexpr int64_t kLargestBandBytes = 16 << 20;

int64_t rows_in(int64_t bytes, const StoredMatrix& matrix) {
  const auto row_bytes = static_cast<int64_t>(matrix.columns * size_of(matrix.type));
  return std::max<int64_t>(bytes / std::max<int64_t>(row_bytes, 1), 1);
}

// Whether a row is spread over several chunks.
bool is_tiled(const StoredMatrix& matrix) {
  return matrix.chunk_shape.size() == 2 && matrix.chunk_shape[1] < matrix.columns;
}

// Rows are read in slabs of this many, each of which starts at a multiple of it.
int64_t slab_rows(const StoredMatrix& matrix) {
  if (!is_tiled(matrix)) return rows_in(kBatchBytes, matrix);
  return std::min(matrix.chunk_shape[0], rows_in(kLargestBandBytes, matrix));
}

class DenseReader final : public RowReader {
 public:
  DenseReader(const StoredMatrix& matrix, std::unique_ptr<ArrayReader> dataset)
      : matrix_(matrix), dataset_(std::move(dataset)), slab_rows_(slab_rows(matrix)) {}

  void read(Range rows, BlockBuilder& builder) override {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      if (!builder.wants(row - rows.begin)) {
        builder.add_empty_row();
        continue;
      }
      if (row < held_.begin || row >= held_.end) {
        held_ = {};
        const Range slab{row, std::min(matrix_.rows, (row / slab_rows_ + 1) * slab_rows_)};
        values_ = needing(matrix_.path, [&] { return dataset_->numbers(slab); });
        held_ = slab;
      }
      builder.add_dense_row(
          kept_of(values_.slice((row - held_.begin) * matrix_.columns, matrix_.columns)));
    }
  }

 private:
  TypedSpan kept_of(TypedSpan row) {
    if (!matrix_.kept_columns) return row;
    return with_type(row.type, [&](auto zero) {
      auto* kept = kept_.room_for<decltype(zero)>(row.size);
      size_t count = 0;
      for (int64_t column = 0; column < matrix_.columns; ++column) {
        if (matrix_.number_of(column) >= 0) kept[count++] = row.as<decltype(zero)>()[column];
      }
      return TypedSpan{kept, count, row.type};
    });
  }

  const StoredMatrix& matrix_;
  std::unique_ptr<ArrayReader> dataset_;
  int64_t slab_rows_;
  Range held_;
  TypedSpan values_;
  Buffer kept_;
};

class DenseSource final : public MatrixSource {
 public:
  explicit DenseSource(StoredMatrix matrix) : matrix_(std::move(matrix)) {}

  int64_t columns() const override { return matrix_.kept_count(); }
  DType stored_type() const override { return matrix_.type; }
  // Even uncompressed, its zeros outweigh the packed blocks.
  bool slow_to_decode() const override { return true; }
  bool is_dense() const override { return true; }
  std::vector<Granule> granules() override { return even_granules(matrix_.rows, matrix_.entries); }

  std::unique_ptr<RowReader> reader() override {
    return std::make_unique<DenseReader>(matrix_, open());
  }

  // Gives `sink` the non-zero values of one band, a chunk at a time.
  void scan_band(int64_t band, EntrySink& sink) {
    const int64_t height = matrix_.chunk_shape[0];
    const int64_t width = matrix_.chunk_shape[1];
    const Range rows{std::max(band * height, sink.rows().begin),
                     std::min((band + 1) * height, sink.rows().end)};
    if (rows.empty()) return;
    std::unique_ptr<ArrayReader> dataset = open();
    Buffer tile;
    for (int64_t left = 0; left < matrix_.columns; left += width) {
      const Range columns{left, std::min(matrix_.columns, left + width)};
      std::byte* values = tile.room_for(rows.size() * columns.size() * size_of(matrix_.type));
      needing(matrix_.path, [&] { dataset->read(rows, columns, values); });
      with_type(matrix_.type, [&](auto zero) {
        const auto* value = tile.as<decltype(zero)>();
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          for (int64_t column = columns.begin; column < columns.end; ++column, ++value) {
            if (*value != zero && matrix_.number_of(column) >= 0)
              sink.add(row, matrix_.number_of(column), static_cast<double>(*value));
          }
        }
      });
    }
  }

 private:
  std::unique_ptr<ArrayReader> open() {
    NodePtr root;
    return needing(matrix_.path, [&] { return array_.reader(matrix_, "", root); });
  }

  StoredMatrix matrix_;
  SharedArray array_;
};

}  // namespace

std::shared_ptr<MatrixSource> open_dense(StoredMatrix matrix, const ReadOptions& options) {
  auto source = std::make_shared<DenseSource>(matrix);
  if (matrix.compression.empty() || !is_tiled(matrix) ||
      slab_rows(matrix) >= std::min(matrix.chunk_shape[0], matrix.rows)) {
    return source;
  }
  // A reader can't hold a band, and would inflate each chunk again for every slab.
  return std::make_shared<RowSorter>(
      RowSorter::Matrix{.rows = matrix.rows,
                        .columns = matrix.kept_count(),
                        .entries = matrix.entries,
                        .type = matrix.type,
                        .parts = static_cast<size_t>(divide_up(matrix.rows, matrix.chunk_shape[0])),
                        .scan =
                            [source](size_t band, EntrySink& sink) {
                              source->scan_band(static_cast<int64_t>(band), sink);
                            },
                        .skips_rows = true},
      options);
}

}  // namespace scpipe::tree
