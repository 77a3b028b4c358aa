#pragma once

#include <optional>
#include <span>
#include <vector>

namespace scpipe {

// The fitted values of a quadratic loess of y on x with Cleveland, Grosse and Shyu's interpolated
// surface, as scikit-misc computes it for scanpy. Empty if the points are too few or too alike for
// this span.
std::optional<std::vector<double>> loess(std::span<const double> x, std::span<const double> y,
                                         double span);

}  // namespace scpipe
