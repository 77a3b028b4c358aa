#include "kernels/aggregate/count_sums.hpp"
#include "kernels/backend/cuda/grid.cuh"

namespace scpipe {

void CountSums::on_gpu(Lane& lane) const {
  if (rows.slots > 0) run_on_gpu(lane, size_t{rows.slots} * kWays, *this);
}

}  // namespace scpipe
