#include "kernels/backend/cuda/grid.cuh"
#include "kernels/residuals/zero_residuals.hpp"

namespace scpipe {

void ZeroResiduals::on_gpu(Lane& lane) const {
  if (share_count > 0) run_on_gpu(lane, share_count, *this);
}

}  // namespace scpipe
