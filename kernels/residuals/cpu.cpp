#include <algorithm>
#include <array>

#include "core/parallel.hpp"
#include "core/range.hpp"
#include "core/simd.hpp"
#include "kernels/residuals/zero_residuals.hpp"

namespace scpipe {
namespace {

constexpr size_t kTile = 64;

// The vector unit takes several shares at once, and each keeps the order of its own sums.
SCPIPE_VECTORISED void sum_tile(const ZeroResiduals job, size_t first) {
  const size_t count = std::min(kTile, job.share_count - first);
  std::array<double, kTile> shares{}, sums{}, squares{};
  std::copy_n(job.shares + first, count, shares.begin());
  for (size_t i = 0; i < job.total_count; ++i) {
    const TotalCount some = job.totals[i];
    for (size_t j = 0; j < kTile; ++j) {
      const double size = job.shortfall(some.total, shares[j]);
      sums[j] -= some.cells * size;
      squares[j] += some.cells * size * size;
    }
  }
  for (size_t j = 0; j < count; ++j) job.out[first + j] = {sums[j], squares[j]};
}

}  // namespace

void ZeroResiduals::on_cpu(int threads) const {
  parallel_for(divide_up(share_count, kTile), threads,
               [&](size_t tile, int) { sum_tile(*this, tile * kTile); });
}

}  // namespace scpipe
