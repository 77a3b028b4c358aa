#pragma once

#include <functional>

#include "pipeline/engine/analysis.hpp"
#include "pipeline/methods/rough_pca.hpp"
#include "pipeline/model/model.hpp"

namespace scpipe::ingest {

// A few thousand of the query's cells with all their genes, normalised and logged, and clustered
// by themselves. Each stays on its rank.
class CellSample {
 public:
  static constexpr double kTotal = 1e4;

  // For each group and gene.
  struct Means {
    std::vector<int64_t> cells;
    std::vector<double> values;
  };
  struct Clusters {
    std::vector<int32_t> labels;  // of this rank's sampled cells
    model::LinearMap scores;      // of any cell's counts; the highest is its cluster's
  };

  static Memory memory(const Input& input);

  // Collective.
  CellSample(const View& counts, Analysis& analysis);

  // What visit() must be given.
  const View& view() const { return view_; }
  void visit(Visit& visit, const BoundView& view);

  // The rest is collective, and for after the pass.
  // Of this rank's sampled cells, among its kept ones.
  const std::vector<int64_t>& places() const { return places_; }
  double mean_depth() const;
  // Of `transform` of the logged values. Without labels, all cells are one group.
  Means means(const std::function<double(double)>& transform, std::span<const int32_t> labels = {},
              int32_t groups = 1) const;
  // Nothing if the cells or their genes are too few.
  std::optional<Clusters> cluster() const;

 private:
  struct Cell {
    double depth = 0;
    std::vector<ThinProduct::Entry> entries;
  };

  // With the columns renumbered and scaled; a number of -1 leaves one out.
  pca::SparseCells own_rows(std::span<const int32_t> numbers, std::span<const double> scales) const;

  Analysis& analysis_;
  View view_;
  BlockStore::Reservation room_;
  std::vector<int64_t> places_, sampled_before_;
  std::vector<Cell> cells_;
};

}  // namespace scpipe::ingest
