#pragma once

#include "core/random.hpp"
#include "kernels/math/element_maths.hpp"

// The forces of UMAP's gradient descent (McInnes, Healy and Melville 2018), without branches.
namespace scpipe::graph {

// Together these raise x > 0 to a power, within 0.1% for the usual ones; results stay near 2^-60 to
// 2^60. They are several times faster than the library's, and have the same bits with every
// library.
SCPIPE_SHARED float rough_log2(float x) {
  const auto bits = same_bits<int32_t>(x);
  const float m = same_bits<float>((bits & 0x7FFFFF) | 0x3F800000) - 1;
  return static_cast<float>((bits >> 23) - 127) +
         m * (1.4386324F + m * (-0.6777026F + m * (0.3217983F + m * -0.0828125F)));
}

SCPIPE_SHARED float rough_exp2(float exponent) {
  const float biased = exponent + 127;
  auto whole = static_cast<int32_t>(biased);
  const float f = biased - static_cast<float>(whole);
  whole = whole > 67 ? whole : 67;
  whole = whole < 187 ? whole : 187;
  return same_bits<float>(whole << 23) * (1 + f * (0.695127F + f * (0.2276272F + f * 0.077075F)));
}

struct Forces {
  // Squared distances start from this, so that none is 0.
  static constexpr float kLeastSquare = 1e-12F;

  // Cells at distance d are alike by 1 / (1 + a d^2b).
  float a, b;
  float repulsion;
  int32_t negative_samples;
  // Not constants, which GCC would compare and blend where one instruction does.
  float least_gradient = -4, most_gradient = 4;

  // a d^2b, from the logarithm of the squared distance.
  SCPIPE_SHARED float unlikeness(float log_square) const { return a * rough_exp2(b * log_square); }

  // Both are factors on the difference of two positions.
  SCPIPE_SHARED float pull(float squared, float unlike) const {
    return 2 * b * unlike / (squared * (1 + unlike));
  }
  SCPIPE_SHARED float push(float squared, float unlike) const {
    return 2 * repulsion * b / ((0.001F + squared) * (1 + unlike));
  }

  SCPIPE_SHARED float clipped(float gradient) const {
    gradient = gradient < most_gradient ? gradient : most_gradient;
    return gradient > least_gradient ? gradient : least_gradient;
  }
};

// The next of the cells that `state`, which starts as random bits, stands for.
SCPIPE_SHARED size_t draw_cell(uint64_t& state, uint32_t cells) {
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;  // Knuth's generator
  return (state >> 32) * cells >> 32;
}

}  // namespace scpipe::graph
