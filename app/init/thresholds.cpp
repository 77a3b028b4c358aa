#include "app/init/thresholds.hpp"

#include <algorithm>
#include <cmath>

#include "app/init/experiment.hpp"

namespace scpipe::init {
namespace {

using Cell = MatrixSample::Cell;

constexpr int64_t kUsualMinGenes = 200;
constexpr int64_t kUsualMinCells = 3;

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

double percent_mt(const Cell& cell) {
  return cell.total > 0 ? 100 * cell.marked_total / cell.total : 0;
}

// A file's sampled cells, or one average cell where none was read whole.
std::vector<Cell> cells_of(const InputChoice::Source& source) {
  const MatrixSample& sample = source.matrix->sample;
  if (!sample.cells.empty()) return sample.cells;
  return {{.genes = sample.stored_values.value_or(0) / source.file->cells.value()}};
}

// About how many of the file's cells pass.
template <typename Passes>
double cells_that(const InputChoice::Source& source, const Passes& passes) {
  const std::vector<Cell> cells = cells_of(source);
  return static_cast<double>(std::ranges::count_if(cells, passes)) *
         static_cast<double>(source.file->cells.value()) / static_cast<double>(cells.size());
}

void choose_min_genes(const InputChoice& input, Thresholds& chosen) {
  constexpr double kShareOfMedian = 1.0 / 3;
  constexpr double kCellsAmongDroplets = 200;
  std::vector<double> genes;
  for (const InputChoice::Source& source : input.sources) {
    const double least = least_total_of_a_cell(source);
    for (const Cell& cell : cells_of(source)) {
      if (cell.genes > 0 && cell.total >= least) genes.push_back(static_cast<double>(cell.genes));
    }
  }
  chosen.median_genes = std::llround(median(genes));
  // In an unfiltered matrix most droplets are empty, and the median is theirs. The cells then lie
  // far beyond it, and aren't just the tail of many shallow ones.
  const int64_t deep = std::max(2 * kUsualMinGenes, 6 * chosen.median_genes);
  double deep_cells = 0, all = 0;
  for (const InputChoice::Source& source : input.sources) {
    deep_cells += cells_that(source, [&](const Cell& cell) { return cell.genes >= deep; });
    all += static_cast<double>(source.file->cells.value());
  }
  const bool has_droplets = deep_cells >= kCellsAmongDroplets &&
                            (deep_cells >= 0.01 * all || Experiment::of(input).is_raw);
  if (chosen.median_genes >= 3 * kUsualMinGenes / 2 || has_droplets) {
    chosen.min_genes = kUsualMinGenes;
  } else {
    const auto least =
        static_cast<int64_t>(kShareOfMedian * static_cast<double>(chosen.median_genes));
    chosen.min_genes = std::max<int64_t>(least / 5 * 5, 1);
  }
}

void look_at_mt(const InputChoice& input, Thresholds& chosen) {
  constexpr size_t kFewestCells = 20;
  if (!input.has_counts() || !input.genes.mitochondrial) return;
  std::vector<double> percents;
  for (const InputChoice::Source& source : input.sources) {
    if (!source.matrix->genes->mitochondrial) continue;
    const double least = least_total_of_a_cell(source);
    for (const Cell& cell : source.matrix->sample.cells) {
      if (cell.genes >= chosen.min_genes && cell.total >= least)
        percents.push_back(percent_mt(cell));
    }
  }
  if (percents.size() >= kFewestCells) chosen.median_percent_mt = median(percents);
  chosen.cuts_mt =
      chosen.median_percent_mt || input.cells >= static_cast<int64_t>(10 * kFewestCells);
}

// The most genes that any file has in so many cells.
int64_t genes_in(const InputChoice& input, int64_t cells) {
  int64_t most = 0;
  for (const InputChoice::Source& source : input.sources) {
    const MatrixSample& sample = source.matrix->sample;
    const std::vector<int32_t>& counts = sample.cells_of_gene;
    const bool saw_few_genes = !sample.is_whole && sample.cells.empty();
    most = std::max(most, saw_few_genes ? std::ssize(counts) / 2
                                        : std::ranges::count_if(counts, [&](int32_t count) {
                                            return count >= cells;
                                          }));
  }
  return std::min(most, std::ssize(input.genes.var.index));
}

}  // namespace

Thresholds choose_thresholds(const InputChoice& input) {
  constexpr int64_t kCellsForUsualMinCells = 100;
  constexpr int64_t kGenesForUsualMinCells = 50;
  Thresholds chosen;
  choose_min_genes(input, chosen);
  if (!input.has_whole_cells()) chosen.min_genes = 0;
  look_at_mt(input, chosen);

  double passing = 0, sampled = 0;
  for (const InputChoice::Source& source : input.sources) {
    const double least = least_total_of_a_cell(source);
    const double left = cells_that(source, [&](const Cell& cell) {
      return cell.genes >= chosen.min_genes && cell.total >= least;
    });
    chosen.files_are_large = chosen.files_are_large && left >= kFewestCellsInBatch;
    passing += left;
    sampled += static_cast<double>(source.file->cells.value());
  }
  chosen.cells_left = std::llround(passing / sampled * static_cast<double>(input.cells));
  if (chosen.cells_left >= kCellsForUsualMinCells &&
      genes_in(input, kUsualMinCells) >= kGenesForUsualMinCells) {
    chosen.min_cells = kUsualMinCells;
  }
  chosen.genes_left = genes_in(input, chosen.min_cells);
  return chosen;
}

}  // namespace scpipe::init
