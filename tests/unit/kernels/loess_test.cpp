#include "kernels/math/loess.hpp"

#include <doctest/doctest.h>

#include <cmath>

#include "core/random.hpp"

namespace scpipe {
namespace {

// That it equals scikit-misc's fit is tested through seurat_v3 in tests/python.
TEST_CASE("loess reproduces a parabola, also with tied and unsorted x") {
  std::vector<double> x, y;
  for (uint64_t i = 0; i < 500; ++i) {
    x.push_back(static_cast<double>(random_bits(1, i) % 120) / 10);
    y.push_back(2 - x.back() + 0.3 * x.back() * x.back());
  }
  const std::vector<double> fitted = loess(x, y, 0.3).value();
  double worst = 0;
  for (size_t i = 0; i < y.size(); ++i) worst = std::max(worst, std::abs(fitted[i] - y[i]));
  CHECK(worst < 1e-10);
}

TEST_CASE("loess gives up on too few or identical points") {
  CHECK_FALSE(loess(std::vector{1.0, 2.0, 3.0}, std::vector{1.0, 2.0, 3.0}, 0.3));
  CHECK_FALSE(loess(std::vector(50, 1.0), std::vector(50, 2.0), 0.3));
}

}  // namespace
}  // namespace scpipe
