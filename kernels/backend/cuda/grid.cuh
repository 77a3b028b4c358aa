#pragma once

#include "core/range.hpp"
#include "kernels/backend/cuda/lane_access.hpp"
#include "kernels/backend/grid.hpp"

// The GPU's side of Grid::run().
namespace scpipe {
namespace cuda {

constexpr unsigned kGridThreads = 128;

template <typename Kernel>
__global__ void __launch_bounds__(kGridThreads)
    for_each_index(size_t count, const __grid_constant__ Kernel kernel) {
  const size_t index = size_t{blockIdx.x} * kGridThreads + threadIdx.x;
  if (index < count) kernel(index);
}

}  // namespace cuda

template <typename Kernel>
void run_on_gpu(Lane& lane, size_t count, const Kernel& kernel) {
  const cuda::Stream& stream = cuda::stream_of(lane);
  const auto blocks = static_cast<unsigned>(divide_up<size_t>(count, cuda::kGridThreads));
  cuda::for_each_index<<<blocks, cuda::kGridThreads, 0, stream>>>(count, kernel);
  stream.wait();
}

}  // namespace scpipe

// Compiles a kernel for the GPU. It stands in namespace scpipe.
#define SCPIPE_GPU_KERNEL(...) template void run_on_gpu(Lane&, size_t, const __VA_ARGS__&)
