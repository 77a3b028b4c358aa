#include <algorithm>
#include <numeric>

#include "core/parallel.hpp"
#include "io/matrix_sample.hpp"
#include "io/row_sorter.hpp"
#include "io/tree/stored_matrix.hpp"

namespace scpipe::tree {
namespace {

// A CSC matrix in memory needs no sorting in scratch: each column is searched for a run of rows.
class ColumnsInMemory {
 public:
  ColumnsInMemory(const StoredMatrix& matrix, int threads)
      : matrix_(matrix),
        cells_(matrix.open()->at(matrix.key + "/indices")->open()),
        values_(matrix.open()->at(matrix.key + "/data")->open()),
        wide_(cells_->reader()->type() == DType::i64),
        offsets_(csc_offsets(matrix)),
        orders_(matrix.columns) {
    parallel_for(orders_.size(), threads, [&](size_t gene, int) {
      with_cells([&](const auto* cells) { look_at(cells + offsets_[gene], gene); });
    });
  }

  // `next` has each column's first entry in `rows`, if it is known, and is moved on past them.
  void gather(Range rows, std::vector<int64_t>& next, std::vector<EntrySink::Entry>& to) const {
    const bool goes_on = !next.empty();
    next.resize(orders_.size());
    with_cells([&](const auto* cells) {
      with_type(matrix_.type, [&](auto zero) {
        const auto* values = static_cast<const decltype(zero)*>(values_->address());
        for (size_t gene = 0; gene < next.size(); ++gene) {
          const int64_t number = matrix_.number_of(static_cast<int64_t>(gene));
          if (number < 0) continue;
          const int64_t first = offsets_[gene], count = offsets_[gene + 1] - first;
          const uint32_t* order = orders_[gene].empty() ? nullptr : orders_[gene].data();
          const auto place = [&](int64_t i) { return first + (order != nullptr ? order[i] : i); };
          int64_t at = next[gene];
          for (int64_t end = goes_on ? at : count; at < end;) {
            const int64_t middle = std::midpoint(at, end);
            cells[place(middle)] < rows.begin ? at = middle + 1 : end = middle;
          }
          for (; at < count && cells[place(at)] < rows.end; ++at) {
            to.push_back({static_cast<uint32_t>(cells[place(at)] - rows.begin),
                          static_cast<uint32_t>(number), static_cast<double>(values[place(at)])});
          }
          next[gene] = at;
        }
      });
    });
  }

 private:
  template <typename Use>
  void with_cells(const Use& use) const {
    wide_ ? use(static_cast<const int64_t*>(cells_->address()))
          : use(static_cast<const int32_t*>(cells_->address()));
  }

  template <typename Cell>
  void look_at(const Cell* first, size_t gene) {
    const std::span cells(first, offsets_[gene + 1] - offsets_[gene]);
    if (cells.empty()) return;
    Cell least = cells.front(), most = cells.back();
    // As scipy leaves a column after the rows have been shuffled.
    if (!std::ranges::is_sorted(cells)) {
      std::vector<uint32_t>& order = orders_[gene];
      order.resize(cells.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](uint32_t at) { return cells[at]; });
      least = cells[order.front()], most = cells[order.back()];
    }
    if (least < 0 || most >= matrix_.rows)
      refuse_csc_cell(matrix_, least < 0 ? least : most, static_cast<int64_t>(gene));
  }

  const StoredMatrix& matrix_;
  std::shared_ptr<const OpenArray> cells_, values_;
  bool wide_;
  std::vector<int64_t> offsets_;
  std::vector<std::vector<uint32_t>> orders_;  // by cell, of the columns that aren't so
};

class ColumnSearcher final : public BucketReader {
 public:
  ColumnSearcher(const ColumnsInMemory& columns, int64_t bucket_rows)
      : columns_(columns), bucket_rows_(bucket_rows) {}

 private:
  Range load(Range wanted, std::vector<EntrySink::Entry>& entries) override {
    if (wanted.begin != reached_) next_.clear();
    reached_ = std::min(wanted.end, wanted.begin + bucket_rows_);
    entries.clear();
    columns_.gather({wanted.begin, reached_}, next_, entries);
    return {wanted.begin, reached_};
  }

  const ColumnsInMemory& columns_;
  int64_t bucket_rows_, reached_ = -1;
  std::vector<int64_t> next_;
};

class CscInMemory final : public MatrixSource, public IndexedMatrix {
 public:
  CscInMemory(StoredMatrix matrix, int threads) : matrix_(std::move(matrix)), threads_(threads) {}

  int64_t columns() const override { return matrix_.kept_count(); }
  int64_t stored_values() const override { return matrix_.entries; }
  DType stored_type() const override { return matrix_.type; }
  // As of the same matrix in a file, so that the bits are the same.
  std::vector<Granule> granules() override { return even_granules(matrix_.rows, matrix_.entries); }
  bool slow_to_decode() const override { return false; }

  std::unique_ptr<RowReader> reader() override {
    constexpr int64_t kBucketEntries = 1 << 19;
    const std::scoped_lock guard(mutex_);
    if (!columns_) columns_.emplace(matrix_, threads_);
    const int64_t row_entries = matrix_.entries / std::max<int64_t>(matrix_.rows, 1) + 1;
    return std::make_unique<ColumnSearcher>(*columns_, divide_up(kBucketEntries, row_entries));
  }

 private:
  StoredMatrix matrix_;
  int threads_;
  std::mutex mutex_;
  std::optional<ColumnsInMemory> columns_;
};

}  // namespace

std::shared_ptr<MatrixSource> open_csc_in_memory(StoredMatrix matrix, const ReadOptions& options) {
  const NodePtr group = matrix.open()->at(matrix.key), cells = group->at("indices");
  const bool is_as_scipy_makes_it =
      (cells->type().number == DType::i32 || cells->type().number == DType::i64) &&
      cells->open()->address() != nullptr && group->at("data")->open()->address() != nullptr;
  if (!is_as_scipy_makes_it) return open_csc(std::move(matrix), options);
  return std::make_shared<CscInMemory>(std::move(matrix), options.threads);
}

}  // namespace scpipe::tree
