#pragma once

#include <vector>

#include "kernels/backend/exact_sums.hpp"
#include "pipeline/engine/plan.hpp"
#include "pipeline/methods/gene_moments.hpp"

// The matrix X is never formed. It is a view D, sparse where it can be, plus a background row, and
// what a PCA decomposes follows from D'D and the column means.
namespace scpipe::pca {

// Whether the columns x columns matrix is summed in one pass, or only multiplied by, pass after
// pass. The shape alone decides, so the result doesn't depend on the launch.
bool is_direct(int64_t columns, int64_t components);
Memory workspace(int64_t columns, int64_t components);
// What the back end keeps for summing it, and makes ready from the start.
void plan_gram_buffers(Plan& plan, int64_t columns);

// X'X, about the column means if `centred`.
class Scatter {
 public:
  Scatter(const Moments& moments, bool centred);

  // Both are collective, and give every rank the root's result.
  // `gram` has the upper triangle of D'D.
  Eigenpairs solve_directly(Analysis& analysis, std::optional<ExactSums>& gram,
                            int64_t components) const;
  Eigenpairs solve_by_iterating(Analysis& analysis, const View& rest, int64_t components) const;

 private:
  // X'X is D'D plus the sum of weight * vector vector'.
  struct Correction {
    double weight = 0;
    std::vector<double> vector;
  };

  Matrix times(Analysis& analysis, const BoundView& rest, const Matrix& vectors) const;

  int64_t columns_;
  std::vector<Correction> corrections_;
};

}  // namespace scpipe::pca
