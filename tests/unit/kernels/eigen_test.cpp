// Both eigensolvers, on matrices whose spectra are known.
#include <cmath>

#include "kernels/math/lanczos.hpp"
#include "tests/unit/kernels/both_backends.hpp"

namespace scpipe {
namespace {

// H diag(spectrum) H for a reflection H, times `vectors`.
Matrix apply_spectrum(const std::vector<double>& spectrum, Matrix vectors) {
  std::vector<double> normal(spectrum.size());
  for (size_t i = 0; i < normal.size(); ++i) normal[i] = random_uniform(3, i) - 0.5;
  const auto reflect = [&](std::span<double> vector) {
    const double factor = 2 * dot(normal, vector) / dot(normal, normal);
    for (size_t i = 0; i < normal.size(); ++i) vector[i] -= factor * normal[i];
  };
  for (int64_t j = 0; j < vectors.columns; ++j) {
    reflect(vectors.column(j));
    for (int64_t i = 0; i < vectors.rows; ++i) vectors(i, j) *= spectrum[i];
    reflect(vectors.column(j));
  }
  return vectors;
}

void check_pairs(const Eigenpairs& pairs, const std::vector<double>& spectrum, int64_t count) {
  REQUIRE(std::ssize(pairs.values) == count);
  const Matrix product = apply_spectrum(spectrum, pairs.vectors);
  const Matrix overlaps = transposed_times(pairs.vectors, pairs.vectors, 1);
  for (int64_t j = 0; j < count; ++j) {
    CHECK(pairs.values[j] == doctest::Approx(spectrum[j]).epsilon(1e-9));
    double squares = 0;
    for (int64_t i = 0; i < product.rows; ++i)
      squares += std::pow(product(i, j) - spectrum[j] * pairs.vectors(i, j), 2);
    CHECK(std::sqrt(squares) <= 2e-6 * spectrum[j] + 1e-10 * spectrum[0]);
    double worst = 0;
    for (int64_t i = 0; i < count; ++i)
      worst = std::max(worst, std::abs(overlaps(i, j) - (i == j ? 1 : 0)));
    CHECK(worst < 1e-10);
  }
}

std::vector<double> slowly_falling(size_t size) {
  std::vector<double> spectrum(size);
  for (size_t i = 0; i < size; ++i)
    spectrum[i] = 10 - 9 * static_cast<double>(i) / static_cast<double>(size);
  spectrum[0] = spectrum[1] = 500;
  return spectrum;
}

Eigenpairs iterate(const std::vector<double>& spectrum, int64_t count, int threads,
                   int* products = nullptr) {
  return lanczos(std::ssize(spectrum), count,
                 [&](const Matrix& vectors) {
                   if (products != nullptr) ++*products;
                   return apply_spectrum(spectrum, vectors);
                 },
                 {.tolerance = 1e-6, .threads = threads});
}

TEST_ON_BOTH_BACKENDS(direct, "top_eigenpairs finds the largest") {
  const std::vector<double> spectrum = slowly_falling(130);
  Matrix identity(130, 130);
  for (int64_t i = 0; i < 130; ++i) identity(i, i) = 1;
  for (const int64_t count : {1, 20, 130}) {
    check_pairs(backend.top_eigenpairs(apply_spectrum(spectrum, identity), count), spectrum, count);
  }
}

TEST_CASE("lanczos converges through restarts, to the same bits on any threads") {
  const std::vector<double> spectrum = slowly_falling(1300);
  int products = 0;
  const Eigenpairs pairs = iterate(spectrum, 20, 1, &products);
  check_pairs(pairs, spectrum, 20);
  CHECK(products * kLanczosWidth > lanczos_basis_size(20));
  CHECK(iterate(spectrum, 20, 3).vectors.values == pairs.vectors.values);
}

TEST_CASE("lanczos goes on where the operator's rank runs out") {
  for (const size_t rank : {0, 5, 39}) {
    std::vector<double> spectrum(1300);
    for (size_t i = 0; i < rank; ++i) spectrum[i] = 100.0 / static_cast<double>(i + 1);
    check_pairs(iterate(spectrum, 45, 1), spectrum, 45);
  }
}

}  // namespace
}  // namespace scpipe
