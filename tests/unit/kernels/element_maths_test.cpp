#include "kernels/math/element_maths.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <initializer_list>

#include "core/random.hpp"
#include "kernels/math/fixed_point.hpp"

namespace scpipe {
namespace {

TEST_CASE("log_one_plus agrees with the C library over the whole range") {
  CHECK(log_one_plus(0) == 0);
  double worst = 0;
  for (uint64_t i = 0; i < 100'000; ++i) {
    const double x = i % 2 == 0 ? std::exp(100 * random_uniform(1, i) - 50) : -random_uniform(2, i);
    worst = std::max(worst, std::abs(log_one_plus(x) / std::log1p(x) - 1));
  }
  CHECK(worst < 1e-15);
}

TEST_CASE("an operation by cell and gene takes the numbers of its own row and gene") {
  const std::array<double, 3> by_cell{0, 1, 4};
  const std::array<double, 4> by_gene{0.5, 2, 7, 11};
  const ElementOp op{
      .factor = 0.125, .genes = 2, .by_cell = by_cell.data(), .by_gene = by_gene.data()};
  CHECK(apply(OpKind::multiply_by_cell, op, 3, 2, 0) == 12);
  CHECK(apply(OpKind::subtract_product, op, 3, 2, 1) == -5);
  CHECK(apply(OpKind::subtract_group, op, 3, 0, 1) == 1);
  CHECK(apply(OpKind::subtract_group, op, 3, 1, 1) == -8);
  CHECK(apply(OpKind::pearson_residual, op, 20, 2, 1) == 3);  // the mean is 8, the variance 16
  CHECK(apply(OpKind::pearson_residual, op, 0, 0, 1) == 0);
}

TEST_CASE("fixed point keeps whole numbers exactly, and 40 bits of the rest") {
  for (const double whole : {0.0, 1.0, -3.0, 65535.0, 4294836225.0, 0x1p60}) {
    CHECK(fixed_point::join(fixed_point::split(whole)) == whole);
  }
  double worst = 0;
  for (uint64_t i = 0; i < 100'000; ++i) {
    const double x = (i % 2 == 0 ? 1 : -1) * std::exp2(100 * random_uniform(1, i) - 40);
    worst = std::max(worst, std::abs(fixed_point::join(fixed_point::split(x)) / x - 1));
  }
  CHECK(worst <= 0x1p-40);
  CHECK(fixed_point::excess(1e12) == 0);
  CHECK(fixed_point::excess(std::nan("")) == fixed_point::kGuardLimit);
}

}  // namespace
}  // namespace scpipe
