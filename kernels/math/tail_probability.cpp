#include "kernels/math/tail_probability.hpp"

#include <boost/math/distributions/students_t.hpp>

#include <cmath>
#include <numbers>

namespace scpipe {

double normal_tails(double z) {
  return std::erfc(std::abs(z) / std::numbers::sqrt2);
}

double student_tails(double t, double freedom) {
  using namespace boost::math::policies;
  using InDoubles = policy<promote_double<false>, domain_error<ignore_error>>;
  return 2 * cdf(boost::math::students_t_distribution<double, InDoubles>(freedom), -std::abs(t));
}

}  // namespace scpipe
