#include "kernels/math/tail_probability.hpp"

#include <cmath>
#include <numbers>

namespace scpipe {
namespace {

constexpr double kPrecision = 1e-15;
constexpr int kMostTerms = 1000;

// 1 / B(a, 1/2). A difference of log-gammas would lose a digit for each digit of a.
double inverse_beta(double a) {
  double factor = std::numbers::inv_sqrtpi;
  while (a < 24) {
    factor *= a / (a + 0.5);
    a += 1;
  }
  const double s = 1 / (a * a);
  return factor * std::sqrt(a) *
         std::exp((-1.0 / 8 + s * (1.0 / 192 + s * (-1.0 / 640 + s * (17.0 / 14336)))) / a);
}

// The hypergeometric F(a + 1/2, 1; 3/2; y), by its series.
double centre_series(double a, double y) {
  double sum = 1;
  double term = 1;
  for (int n = 0; n < kMostTerms && term > kPrecision * sum; ++n) {
    term *= y * (a + 0.5 + n) / (1.5 + n);
    sum += term;
  }
  return sum;
}

// F(1/2, 1; a + 1; -z), by Gauss's continued fraction. All its terms are positive, so nothing
// cancels however large a is.
double tail_fraction(double a, double z) {
  double value = 1;
  double above = 1;
  double below = 0;
  const auto extend = [&](double term) {
    below = 1 / (1 + term * below);
    above = 1 + term / above;
    value *= above * below;
  };
  for (int n = 0; n < kMostTerms && std::abs(above * below - 1) > kPrecision; ++n) {
    const double middle = a + 2 * n + 1;
    extend(z * (n + 0.5) * (a + n) / ((middle - 1) * middle));
    extend(z * (n + 1) * (a + n + 0.5) / (middle * (middle + 1)));
  }
  return 1 / value;
}

}  // namespace

double normal_tails(double z) {
  return std::erfc(std::abs(z) / std::numbers::sqrt2);
}

// It is the incomplete beta function I_x(a, 1/2), with a = freedom / 2 and x = 1 / (1 + ratio).
double student_tails(double t, double freedom) {
  const double ratio = t * t / freedom;
  if (ratio == 0) return 1;
  if (std::isinf(ratio)) return 0;
  const double a = freedom / 2;
  const double y = ratio / (1 + ratio);
  const double log_power = -a * std::log1p(ratio);
  if (t * t < 9 && ratio < 1) {
    return 1 - 2 * std::exp(log_power) * std::sqrt(y) * inverse_beta(a) * centre_series(a, y);
  }
  return std::exp(log_power +
                  std::log(inverse_beta(a) / (a * std::sqrt(y)) * tail_fraction(a, 1 / ratio)));
}

}  // namespace scpipe
