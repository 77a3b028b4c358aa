#pragma once

#include "pipeline/methods/gene_moments.hpp"

// The residuals of regress_out are a dense view, but their moments follow from those of the values
// before it and from the coefficients, which the view's last operations hold.
namespace scpipe {

// The part of a step that takes the Moments of analysis.view, by that shortcut where it holds.
class PresentMoments {
 public:
  explicit PresentMoments(Analysis& analysis);

  const View& view() const { return summed_.view(); }
  void visit(Visit& visit, const BoundView& view) const { summed_.visit(visit, view); }
  // Collective.
  Moments reduce(const Analysis& analysis);

 private:
  bool follows_fit_;
  GeneMoments summed_;
};

// Collective. `residuals` has the operations of one fit from `first_op` on, and `before` has the
// moments without those. A gene that the fit explains to within rounding has no squares.
Moments residual_moments(const View& residuals, size_t first_op, const Moments& before,
                         Communicator& ranks);

}  // namespace scpipe
