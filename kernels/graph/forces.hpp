#pragma once

#include "core/random.hpp"
#include "kernels/math/element_maths.hpp"

// The forces of UMAP's gradient descent (McInnes, Healy and Melville 2018), without branches.
namespace scpipe::graph {

// x to a power, for x > 0, within 0.1% for the usual powers; results stay between 2^-60 and 2^60.
// It is several times faster than the library's, and has the same bits with every library.
SCPIPE_SHARED float rough_power(float x, float power) {
  const auto bits = same_bits<int32_t>(x);
  const float m = same_bits<float>((bits & 0x7FFFFF) | 0x3F800000) - 1;
  const float log2 = static_cast<float>((bits >> 23) - 127) +
                     m * (1.4386324F + m * (-0.6777026F + m * (0.3217983F + m * -0.0828125F)));
  float biased = power * log2 + 127;
  biased = biased > 67 ? biased : 67;
  biased = biased < 187 ? biased : 187;
  const auto whole = static_cast<int32_t>(biased);
  const float f = biased - static_cast<float>(whole);
  return same_bits<float>(whole << 23) * (1 + f * (0.695127F + f * (0.2276272F + f * 0.077075F)));
}

struct Forces {
  // Squared distances start from this, so that none is 0.
  static constexpr float kLeastSquare = 1e-12F;

  // Cells at distance d are alike by 1 / (1 + a d^2b).
  float a, b;
  float repulsion;
  int32_t negative_samples;

  // Both are factors on the difference of two positions.
  SCPIPE_SHARED float pull(float squared) const {
    const float unlike = a * rough_power(squared, b);
    return 2 * b / squared * (unlike / (1 + unlike));
  }
  SCPIPE_SHARED float push(float squared) const {
    return 2 * repulsion * b / ((0.001F + squared) * (1 + a * rough_power(squared, b)));
  }
  static SCPIPE_SHARED float clipped(float gradient) {
    gradient = gradient < 4 ? gradient : 4;
    return gradient > -4 ? gradient : -4;
  }
};

// The next of the cells that `state`, which starts as random bits, stands for.
SCPIPE_SHARED size_t draw_cell(uint64_t& state, uint32_t cells) {
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;  // Knuth's generator
  return (state >> 32) * cells >> 32;
}

}  // namespace scpipe::graph
