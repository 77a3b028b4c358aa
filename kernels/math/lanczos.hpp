#pragma once

#include <functional>

#include "kernels/math/linear_algebra.hpp"

namespace scpipe {

constexpr int32_t kLanczosWidth = 32;

struct LanczosOptions {
  // It ends when each |A v - value v| is within this share of its value.
  double tolerance = 0;
  // Narrower blocks take fewer vectors in all, and more products.
  int64_t width = kLanczosWidth;
  // Relative to the largest eigenvalue, what is smaller than this is the products' rounding.
  double noise = 1e-11;
  // Whether a product costs less than a test of convergence.
  bool has_cheap_products = false;
  int threads = 1;
};

// How many vectors lanczos() holds for `count` eigenpairs. The operator must be at least twice
// that.
int64_t lanczos_basis_size(int64_t count, int64_t width = kLanczosWidth);

// The largest eigenpairs of a positive semi-definite n x n operator, by block Lanczos with full
// reorthogonalisation and thick restarts. `times` multiplies an n x width matrix by the operator.
Eigenpairs lanczos(int64_t n, int64_t count, const std::function<Matrix(const Matrix&)>& times,
                   const LanczosOptions& options);

}  // namespace scpipe
