#pragma once

#include <vector>

#include "kernels/backend/exact_sums.hpp"
#include "pipeline/engine/analysis.hpp"
#include "pipeline/methods/groups.hpp"

namespace scpipe {

// A spread below this share of the mean square is the rounding of the sums.
constexpr double kSumRounding = 1e-11;

// The variance with n below the line, or exactly 0 if it is only rounding.
double spread_of(double sum, double squares, double n);

// Each column's sum and sum of squares over some cells.
struct Moments {
  int64_t cells = 0;
  std::vector<double> sums, squares;
  // What was taken off every value before summing.
  std::vector<double> background;

  double mean(size_t column) const;
  // With n - 1 below the line. Exactly 0 where all values agree to within the sums' rounding.
  double variance(size_t column) const;
  void add(const Moments& more);
};

// The part of a step that takes a view's Moments, for all cells or for each group.
class GeneMoments {
 public:
  // What it reserves.
  static Memory memory(int64_t columns, int64_t groups);

  // `groups` must outlive this.
  GeneMoments(Analysis& analysis, const View& view, const Groups* groups = nullptr);

  // What visit() must be given: the view without its background.
  const View& view() const { return split_.rest; }
  void visit(Visit& visit, const BoundView& view) const;
  // Collective. One for each group.
  std::vector<Moments> reduce(Communicator& ranks);

 private:
  size_t sum_count() const;

  View::Split split_;
  const Groups* groups_;
  BlockStore::Reservation room_;
  ExactSums sums_;
};

}  // namespace scpipe
