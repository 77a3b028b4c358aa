#include "io/value_sample.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "core/parallel.hpp"
#include "io/matrix_sample.hpp"
#include "io/row_sorter.hpp"

namespace scpipe {
namespace {

constexpr int64_t kFewestCells = 32;
constexpr int64_t kPlaces = 4;

bool says_nothing(double value) {
  return value == 0 || !std::isfinite(value);
}

std::vector<double> cell_of(TypedSpan values) {
  std::vector<double> cell;
  with_type(values.type, [&](auto zero) {
    cell.assign(values.as<decltype(zero)>().begin(), values.as<decltype(zero)>().end());
  });
  std::erase_if(cell, [](double value) { return says_nothing(value); });
  return cell;
}

CellValues read_cells(MatrixSource& source, const std::vector<Range>& runs) {
  CellValues cells;
  const std::unique_ptr<RowReader> reader = source.reader();
  BlockBuilder builder;
  const BlockBuilder::Bypass take = [&](int64_t /*row*/, const TypedSpan* /*genes*/,
                                        TypedSpan values) { cells.push_back(cell_of(values)); };
  for (const Range run : runs) {
    builder.begin({.rows = run.size(),
                   .source_genes = source.columns(),
                   .genes = source.columns(),
                   .bypass = &take});
    reader->read(run, builder);
  }
  return cells;
}

// For a matrix without access by rows.
class CellScan {
 public:
  CellScan(const RowSorter::Matrix& matrix, int64_t wanted) : matrix_(matrix), wanted_(wanted) {}

  CellValues cells(int threads) {
    try {
      if (matrix_.parts > 0) scan(0);
      parallel_for(std::max<size_t>(matrix_.parts, 1) - 1, threads,
                   [&](size_t part, int) { scan(part + 1); });
    } catch (const Enough&) {
      if (is_by_cells_ && cells_.size() > 1) cells_.erase(last_row_);
    }
    CellValues all;
    for (auto& entry : cells_) all.push_back(std::move(entry.second));
    return all;
  }

 private:
  struct Enough {};

  void scan(size_t part) {
    EntrySink sink({0, matrix_.skips_rows ? wanted_ : matrix_.rows},
                   [&](std::span<const EntrySink::Entry> entries) { take(entries, part == 0); });
    matrix_.scan(part, sink);
    sink.flush();
  }

  void take(std::span<const EntrySink::Entry> entries, bool is_first_part) {
    const std::lock_guard lock(mutex_);
    const int64_t stride = std::max<int64_t>(2 * matrix_.rows / wanted_, 1);
    for (const auto& [row, gene, value] : entries) {
      const bool is_sampled = 2 * int64_t{row} < wanted_ || row % stride == 0;
      if (is_sampled && !says_nothing(value)) cells_[row].push_back(value);
      has_fraction_ = has_fraction_ || value != std::floor(value);
      is_by_cells_ = is_by_cells_ && row >= last_row_;
      last_row_ = row;
    }
    seen_ += std::ssize(entries);
    const bool knows = is_by_cells_ || !has_fraction_;
    if (knows && is_first_part && !matrix_.skips_rows && seen_ < matrix_.entries) throw Enough();
  }

  const RowSorter::Matrix& matrix_;
  int64_t wanted_;
  std::mutex mutex_;
  std::map<uint32_t, std::vector<double>> cells_;
  int64_t seen_ = 0;
  uint32_t last_row_ = 0;
  bool is_by_cells_ = true, has_fraction_ = false;
};

}  // namespace

CellValues sample_values(MatrixSource& source, int64_t rows, int64_t budget, int threads) {
  if (rows == 0) return {};
  const int64_t in_a_row = stored_values(source, rows) / rows + 1;
  const int64_t wanted = std::min(rows, std::max(kFewestCells, budget / in_a_row));
  const auto* sorter = dynamic_cast<const RowSorter*>(&source);
  CellValues cells =
      sorter != nullptr
          ? CellScan(sorter->matrix(), wanted).cells(threads)
          : read_cells(source, spread_rows(rows, wanted, can_seek(source) ? kPlaces : 1));
  std::erase(cells, std::vector<double>());
  return cells;
}

CellValues fractional_cells(const Block& block) {
  CellValues cells;
  const TypedSpan values{block.values, block.entries, block.value_type};
  for (uint32_t row = 0; row < block.rows && std::ssize(cells) < kFewestCells; ++row) {
    std::vector<double> cell =
        cell_of(values.slice(block.offsets[row], block.offsets[row + 1] - block.offsets[row]));
    if (std::ranges::any_of(cell, [](double value) { return value != std::floor(value); }))
      cells.push_back(std::move(cell));
  }
  return cells;
}

}  // namespace scpipe
