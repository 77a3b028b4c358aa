#include "kernels/backend/cuda/grid.cuh"
#include "kernels/rank_sums/leads.hpp"

namespace scpipe {

SCPIPE_GPU_KERNEL(rank_sums::CountKeys);
SCPIPE_GPU_KERNEL(rank_sums::WriteKeys);
SCPIPE_GPU_KERNEL(rank_sums::FindSegments);
SCPIPE_GPU_KERNEL(rank_sums::RankZeros);
SCPIPE_GPU_KERNEL(rank_sums::RankKeys);

}  // namespace scpipe
