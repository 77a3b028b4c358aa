#pragma once

#include <vector>

#include "kernels/backend/backend.hpp"

namespace scpipe {

// Owns fixed-point sums, which start at zero, while kernels add to them.
class ExactSums {
 public:
  static int64_t bytes_for(size_t count) {
    return static_cast<int64_t>(fixed_point::Sums{nullptr, count}.word_count() * sizeof(int64_t));
  }

  ExactSums(Backend& backend, size_t count);

  fixed_point::Sums target() const { return sums_; }
  // Collective. The sums over all ranks; a UserError if the terms were too large for them.
  std::vector<double> reduce();

 private:
  Backend* backend_;
  Buffer memory_;
  fixed_point::Sums sums_;
};

}  // namespace scpipe
