#include "kernels/backend/cuda/grid.cuh"
#include "kernels/harmony/grid_kernels.hpp"

namespace scpipe {

SCPIPE_GPU_KERNEL(harmony::DotWithCentres);
SCPIPE_GPU_KERNEL(harmony::DotsToAffinities);
SCPIPE_GPU_KERNEL(harmony::TotalAffinities);
SCPIPE_GPU_KERNEL(harmony::SumWeights);
SCPIPE_GPU_KERNEL(harmony::SumMoments);
SCPIPE_GPU_KERNEL(harmony::MoveCells);
SCPIPE_GPU_KERNEL(harmony::SubtractEffects);

}  // namespace scpipe
