#pragma once

#include <vector>

namespace scpipe::replicates {

// Smyth (2004): the variances are drawn from a scaled inverse chi-squared, fitted by the moments of
// their logarithms. Each becomes its posterior mean. Returns the degrees of freedom they then have.
double moderate(std::vector<double>& variances, double freedom);

}  // namespace scpipe::replicates
