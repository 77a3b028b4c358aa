#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pipeline/engine/analysis.hpp"
#include "pipeline/report/cell_groups.hpp"
#include "pipeline/report/metric_choice.hpp"
#include "pipeline/report/points.hpp"

namespace scpipe::report {

constexpr size_t kBins = 64;

// Counts a metric's values over all ranks' cells. No array is as long as the cells are many.
class Distribution {
 public:
  Distribution(const MetricSource& source, const Analysis& analysis)
      : source_(source), analysis_(analysis), kept_(*analysis.view.cells()) {}

  // Collective. Chooses the bins. Nothing if no cell has a value.
  std::optional<Metric> overall(const Points& points);
  // Collective, after overall(). Every `coarseness` bins are joined.
  MetricByGroup by(const CellGroups& groups, size_t coarseness) const;

 private:
  struct Extent {
    double least, most;
    bool is_whole;
  };
  // `of_cell` is empty where all cells are one group.
  struct Split {
    std::span<const int32_t> of_cell;
    size_t count = 1;
    size_t of(size_t cell) const { return of_cell.empty() ? 0 : of_cell[cell]; }
  };

  // NaN for a cell without a finite value.
  void read(size_t first, std::span<double> values) const;
  // Calls visit(worker, cell, value) for each of this rank's cells that has a value.
  template <typename Visit>
  void for_each_value(const Visit& visit) const;
  size_t bin_of(double value) const;

  Extent extent() const;
  std::vector<Histogram> histograms(const Split& split) const;
  std::vector<double> medians(const Split& split, const std::vector<Histogram>& histograms) const;
  std::optional<double> end_of_bulk(const Histogram& histogram) const;

  const MetricSource& source_;
  const Analysis& analysis_;
  const Mask& kept_;
  std::vector<double> edges_;
};

}  // namespace scpipe::report
