#pragma once

#include <memory_resource>

#include "kernels/backend/cuda/runtime.hpp"

namespace scpipe {
class Lane;
}

// What the jobs and kernels of a Grid need of its lane, which must be a GPU's.
namespace scpipe::cuda {

// Also makes the GPU the calling thread's.
const Stream& stream_of(Lane& lane);
std::pmr::memory_resource* memory_of(Lane& lane);

}  // namespace scpipe::cuda
