#include <algorithm>

#include "io/row_sorter.hpp"
#include "io/tree/stored_matrix.hpp"

namespace scpipe::tree {
namespace {

constexpr int64_t kPartEntries = 1 << 22;

// Lists the entries of a CSC matrix, in parts of equally many.
class CscScanner {
 public:
  explicit CscScanner(StoredMatrix matrix) : matrix_(std::move(matrix)) {}

  void scan(int64_t part, EntrySink& sink) {
    NodePtr root;
    const auto indices = indices_.reader(matrix_, "/indices", root);
    const auto data = data_.reader(matrix_, "/data", root);
    const std::vector<int64_t>& offsets = gene_offsets();
    const int64_t begin = part * kPartEntries;
    const int64_t end = std::min(offsets.back(), begin + kPartEntries);
    int64_t gene = std::upper_bound(offsets.begin(), offsets.end(), begin) - offsets.begin() - 1;

    constexpr int64_t kBatchEntries = kBatchBytes / sizeof(int64_t);
    std::vector<int64_t> cells;
    for (int64_t first = begin; first < end; first += kBatchEntries) {
      const Range batch{first, std::min(end, first + kBatchEntries)};
      indices->integers(batch, cells);
      const TypedSpan values = data->numbers(batch);
      with_type(values.type, [&](auto zero) {
        for (int64_t i = 0; i < batch.size(); ++i) {
          while (offsets[gene + 1] <= first + i) ++gene;
          if (cells[i] < 0 || cells[i] >= matrix_.rows) refuse_csc_cell(matrix_, cells[i], gene);
          const int64_t number = matrix_.number_of(gene);
          if (number >= 0)
            sink.add(cells[i], number, static_cast<double>(values.as<decltype(zero)>()[i]));
        }
      });
    }
  }

 private:
  const std::vector<int64_t>& gene_offsets() {
    const std::scoped_lock guard(mutex_);
    if (offsets_.empty()) offsets_ = csc_offsets(matrix_);
    return offsets_;
  }

  StoredMatrix matrix_;
  SharedArray indices_, data_;
  std::mutex mutex_;
  std::vector<int64_t> offsets_;
};

}  // namespace

std::vector<int64_t> csc_offsets(const StoredMatrix& matrix) {
  std::vector<int64_t> offsets;
  const NodePtr root = matrix.open();
  root->at(matrix.key + "/indptr")->open()->reader()->integers({0, matrix.columns + 1}, offsets);
  try {
    check_offsets(offsets, 0, matrix);
  } catch (const BadRow& fault) {
    report_damage(matrix.path, fmt::format("at gene index {}, {}", fault.row(), fault.what()));
  }
  return offsets;
}

void refuse_csc_cell(const StoredMatrix& matrix, int64_t cell, int64_t gene) {
  report_damage(matrix.path,
                fmt::format("at gene index {} of {}, cell index {} is outside its {} cells", gene,
                            matrix.key, cell, matrix.rows));
}

std::shared_ptr<MatrixSource> open_csc(StoredMatrix matrix, const ReadOptions& options) {
  RowSorter::Matrix entries{
      .rows = matrix.rows,
      .columns = matrix.kept_count(),
      .entries = matrix.entries,
      .type = matrix.type,
      .parts = static_cast<size_t>(std::max<int64_t>(divide_up(matrix.entries, kPartEntries), 1))};
  const std::filesystem::path path = matrix.path;
  entries.scan = [path, scanner = std::make_shared<CscScanner>(std::move(matrix))](
                     size_t part, EntrySink& sink) {
    needing(path, [&] { scanner->scan(static_cast<int64_t>(part), sink); });
  };
  return std::make_shared<RowSorter>(std::move(entries), options);
}

}  // namespace scpipe::tree
