#pragma once

#include <functional>

#include "kernels/math/linear_algebra.hpp"

namespace scpipe {

constexpr int32_t kLanczosWidth = 32;

// How many vectors lanczos() holds for `count` eigenpairs. The operator must be at least twice
// that.
int64_t lanczos_basis_size(int64_t count);

// The largest eigenpairs of a positive semi-definite n x n operator, by block Lanczos with full
// reorthogonalisation and thick restarts, until each |A v - value v| is within `tolerance` of its
// value.
// `times` multiplies an n x kLanczosWidth matrix by the operator.
Eigenpairs lanczos(int64_t n, int64_t count, double tolerance,
                   const std::function<Matrix(const Matrix&)>& times, int threads);

}  // namespace scpipe
