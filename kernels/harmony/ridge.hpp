#pragma once

#include <span>
#include <vector>

#include "kernels/harmony/design.hpp"
#include "kernels/math/linear_algebra.hpp"

namespace scpipe::harmony {

// Weighted ridge regression of coordinates on an intercept and the levels of a design.
//
// No cell has two levels of one key, so the key with most levels is eliminated in closed form.
// Only the intercept and the other keys' levels are left to a dense solver.
class Ridge {
 public:
  struct Fit {
    std::vector<double> intercept;
    Matrix effects;  // dims x levels
  };

  explicit Ridge(const Design& design);

  // The order of the dense system.
  int32_t unknowns() const { return design_.levels() - eliminated_ + 1; }
  // From each batch's weight, each level's weighted sums (dims x levels), and each level's positive
  // penalty. Some weight must be positive. Thread-safe, and BLAS runs on one thread.
  Fit fit(std::span<const double> weights, Matrix moments, std::span<const double> penalties) const;

 private:
  int32_t unknown_of(int32_t level) const { return level + 1 - (level < first_ ? 0 : eliminated_); }
  bool is_eliminated(int32_t level) const {
    return level >= first_ && level < first_ + eliminated_;
  }

  const Design& design_;
  int32_t first_ = 0, eliminated_ = 0;
  std::vector<std::vector<int32_t>> batches_of_eliminated_;
};

}  // namespace scpipe::harmony
