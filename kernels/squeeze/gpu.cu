#include "kernels/backend/cuda/grid.cuh"
#include "kernels/squeeze/codes.hpp"

namespace scpipe {

SCPIPE_GPU_KERNEL(codes::Encode);
SCPIPE_GPU_KERNEL(codes::Decode);

}  // namespace scpipe
