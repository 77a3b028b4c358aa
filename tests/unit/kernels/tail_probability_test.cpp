#include "kernels/math/tail_probability.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <vector>

namespace scpipe {
namespace {

TEST_CASE("tail probabilities are SciPy's, also far out and with many degrees of freedom") {
  struct Tail {
    double t, freedom, tails;
  };
  const std::vector<Tail> cases{
      {0.3, 1, 0.8144528418445154},          {2.9, 1, 0.211395622639652},
      {1e+06, 1, 6.366197723673691e-07},     {1.5, 2.5, 0.24783645308629618},
      {40, 7.25, 9.000856820941743e-10},     {2.99, 47, 0.004429076960422118},
      {3.01, 49, 0.004120200177141361},      {0.0001, 300, 0.9999202780066134},
      {25, 300.5, 2.21458391497036e-75},     {1.96, 100000, 0.04999856319430168},
      {37, 100000, 1.1974628243423984e-297}, {2.999, 1e+08, 0.0027086737336063827},
      {3.001, 1e+08, 0.002690946313574362},  {36, 1e+08, 8.400502103294208e-284}};
  for (const Tail& one : cases) {
    CAPTURE(one.t);
    CHECK(std::abs(student_tails(one.t, one.freedom) / one.tails - 1) < 1e-11);
    CHECK(student_tails(-one.t, one.freedom) == student_tails(one.t, one.freedom));
  }
  CHECK(student_tails(0, 5) == 1);
  CHECK(student_tails(HUGE_VAL, 5) == 0);
  CHECK(std::abs(normal_tails(-37) / 1.1451142445047853e-299 - 1) < 1e-11);
}

}  // namespace
}  // namespace scpipe
