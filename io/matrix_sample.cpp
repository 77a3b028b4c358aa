#include "io/matrix_sample.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "io/row_sorter.hpp"

namespace scpipe {
namespace {

constexpr int64_t kMostRows = 100'000;
constexpr int64_t kRuns = 8;

class Sampler {
 public:
  Sampler(int64_t rows, int64_t columns, const Mask& marked, int64_t budget)
      : rows_(rows), columns_(columns), marked_(marked), budget_(budget) {
    sample_.cells_of_gene.resize(columns);
  }

  MatrixSample of(MatrixSource& source) {
    if (const auto* sorter = dynamic_cast<const RowSorter*>(&source)) {
      sorter->matrix().skips_rows ? scan_first_rows(sorter->matrix())
                                  : scan_first_entries(sorter->matrix());
    } else {
      const int64_t entries = stored_values(source, rows_);
      if (!source.is_dense()) sample_.stored_values = entries;
      read_rows(source, entries, can_seek(source) ? kRuns : 1);
    }
    return std::move(sample_);
  }

 private:
  // Ends a scan.
  struct Enough {};

  int64_t rows_within_budget(int64_t entries) const {
    const double share = static_cast<double>(budget_) / static_cast<double>(entries + 1);
    const auto rows = static_cast<int64_t>(std::min(share, 1.0) * static_cast<double>(rows_));
    return std::min({std::max(rows, kRuns), rows_, kMostRows});
  }

  // Cells beyond those that are tallied still count for the rest.
  void add(size_t cell, int64_t gene, double value) {
    sample_.note(value);
    if (value == 0 || !std::isfinite(value)) return;
    ++sample_.cells_of_gene[gene];
    if (cell >= sample_.cells.size()) return;
    MatrixSample::Cell& tally = sample_.cells[cell];
    ++tally.genes;
    tally.total += value;
    if (marked_[gene] != 0) tally.marked_total += value;
  }

  void read_rows(MatrixSource& source, int64_t entries, int64_t runs) {
    const std::unique_ptr<RowReader> reader = source.reader();
    BlockBuilder builder;
    for (const Range run : spread_rows(rows_, rows_within_budget(entries), runs)) {
      const size_t first = sample_.cells.size();
      sample_.cells.resize(first + run.size());
      const BlockBuilder::Bypass take = [&](int64_t row, const TypedSpan* genes, TypedSpan values) {
        for (size_t i = 0; i < values.size; ++i) {
          const double gene = genes != nullptr ? number(*genes, i) : static_cast<double>(i);
          if (!(gene >= 0 && gene < static_cast<double>(columns_))) {
            throw BadRow(
                row, fmt::format("gene index {} is outside the matrix's {} genes", gene, columns_));
          }
          add(first + row, static_cast<int64_t>(gene), number(values, i));
        }
      };
      builder.begin(
          {.rows = run.size(), .source_genes = columns_, .genes = columns_, .bypass = &take});
      try {
        reader->read(run, builder);
      } catch (const BadRow& fault) {
        throw BadRow(run.begin + fault.row(), fault.what());
      }
    }
    sample_.is_whole = std::ssize(sample_.cells) == rows_;
  }

  static double number(TypedSpan span, size_t index) {
    return with_type(span.type, [&](auto zero) {
      return static_cast<double>(span.as<decltype(zero)>()[index]);
    });
  }

  void scan_first_rows(const RowSorter::Matrix& matrix) {
    const int64_t rows = rows_within_budget(rows_ * columns_);
    sample_.cells.resize(rows);
    EntrySink sink({0, rows}, [&](std::span<const EntrySink::Entry> entries) {
      for (const EntrySink::Entry& entry : entries) add(entry.row, entry.gene, entry.value);
    });
    for (size_t part = 0; part < matrix.parts; ++part) matrix.scan(part, sink);
    sink.flush();
    sample_.is_whole = rows == rows_;
  }

  void scan_first_entries(const RowSorter::Matrix& matrix) {
    sample_.stored_values = matrix.entries;
    sample_.cells.resize(std::min(rows_, kMostRows));
    int64_t seen = 0;
    uint32_t last_row = 0;
    bool is_by_cells = true;
    EntrySink sink({0, rows_}, [&](std::span<const EntrySink::Entry> entries) {
      for (const EntrySink::Entry& entry : entries) {
        add(entry.row, entry.gene, entry.value);
        is_by_cells = is_by_cells && entry.row >= last_row;
        last_row = entry.row;
      }
      seen += std::ssize(entries);
      if (seen >= budget_ && seen < matrix.entries) throw Enough();
    });
    try {
      for (size_t part = 0; part < matrix.parts; ++part) matrix.scan(part, sink);
      budget_ = INT64_MAX;
      sink.flush();
      sample_.is_whole = true;
    } catch (const Enough&) {
      sample_.cells.resize(is_by_cells ? std::min<size_t>(last_row, sample_.cells.size()) : 0);
    }
  }

  int64_t rows_, columns_;
  const Mask& marked_;
  int64_t budget_;
  MatrixSample sample_;
};

}  // namespace

int64_t stored_values(MatrixSource& source, int64_t rows) {
  if (const auto* indexed = dynamic_cast<const IndexedMatrix*>(&source))
    return indexed->stored_values();
  if (source.is_dense()) return rows * source.columns();
  int64_t entries = 0;
  for (const Granule& granule : source.granules()) entries += granule.entries;
  return entries;
}

void MatrixSample::note(double value) {
  nonzeros += value != 0 ? 1 : 0;
  if (!std::isfinite(value)) {
    has_non_finite = true;
    return;
  }
  traits.fractional = traits.fractional || value != std::floor(value);
  traits.negative = traits.negative || value < 0;
  traits.largest = std::max(traits.largest, value);
}

MatrixSample sample_matrix(MatrixSource& source, int64_t rows, const Mask& marked, int64_t budget,
                           const std::filesystem::path& path) {
  try {
    return Sampler(rows, source.columns(), marked, budget).of(source);
  } catch (const BadRow& fault) {
    throw UserError("{} is damaged: in row {}, {}; copy the file again, or write it anew",
                    path.string(), fault.row(), fault.what());
  }
}

std::vector<Range> spread_rows(int64_t rows, int64_t wanted, int64_t runs) {
  if (wanted >= rows) return {{0, rows}};
  runs = std::min(runs, wanted);
  std::vector<Range> ranges;
  for (int64_t run = 0; run < runs; ++run) {
    const int64_t begin = rows / runs * run;
    ranges.push_back({begin, begin + wanted / runs});
  }
  return ranges;
}

}  // namespace scpipe
