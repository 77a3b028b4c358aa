#pragma once

#include "pipeline/methods/gene_moments.hpp"

// The residuals of regress_out are a dense view, but their moments follow from those of the values
// before it and from the coefficients, which the view's last operations hold.
namespace scpipe::regress {

// Whether analysis.view is the unscaled view, with the same cells, less one least-squares fit.
bool is_residual_of_unscaled(const Analysis& analysis);

// Collective. `residuals` has the operations of one fit from `first_op` on, and `before` has the
// moments without those. A gene that the fit explains to within rounding has no squares.
Moments residual_moments(const View& residuals, size_t first_op, const Moments& before,
                         Communicator& ranks);

}  // namespace scpipe::regress
