// Products of sparse rows with a dense matrix.
#include "kernels/backend/cuda/launchers.hpp"
#include "kernels/backend/cuda/row_walk.cuh"

namespace scpipe::cuda {
namespace {

// The lanes evaluate 32 entries together and then hand them round, so each lane sums its own two
// components in order of column, and V is read in whole lines.
__global__ void project(const __grid_constant__ Rows rows, const double* __restrict__ v,
                        int32_t width, const double* shift, float* out) {
  const uint32_t slot = warp_slot();
  if (slot >= rows.slots) return;
  const int32_t low = static_cast<int32_t>(blockIdx.y) * 2 * kWarp + lane_index();
  const int32_t high = low + kWarp;
  double low_sum = 0;
  double high_sum = 0;
  walk_row(rows, slot, [&](const Entry& entry) {
    for (unsigned left = __ballot_sync(kAllLanes, entry.value != 0); left != 0; left &= left - 1) {
      const int holder = __ffs(static_cast<int>(left)) - 1;
      const double value = __shfl_sync(kAllLanes, entry.value, holder);
      const double* line =
          v + static_cast<size_t>(__shfl_sync(kAllLanes, entry.column, holder)) * width;
      if (low < width) low_sum += value * line[low];
      if (high < width) high_sum += value * line[high];
    }
  });
  out += size_t{slot} * width;
  if (low < width) out[low] = static_cast<float>(low_sum + shift[low]);
  if (high < width) out[high] = static_cast<float>(high_sum + shift[high]);
}

// As project, for a plain CSR matrix. Lanes past the row's end hand round zeros, so that the inner
// loop has a fixed length and its loads overlap.
__global__ void csr_times(int32_t rows, const int32_t* offsets, const int32_t* columns,
                          const double* values, const double* __restrict__ right, int32_t width,
                          double* out) {
  const auto row = static_cast<int32_t>(warp_slot());
  if (row >= rows) return;
  const int32_t component = static_cast<int32_t>(blockIdx.y) * kWarp + lane_index();
  right += min(component, width - 1);
  const int32_t end = offsets[row + 1];
  double sum = 0;
  for (int32_t first = offsets[row]; first < end; first += kWarp) {
    const int32_t entry = first + lane_index();
    const int32_t column = entry < end ? columns[entry] : 0;
    const double value = entry < end ? values[entry] : 0;
#pragma unroll
    for (int holder = 0; holder < kWarp; ++holder) {
      const size_t line = __shfl_sync(kAllLanes, column, holder);
      sum += __shfl_sync(kAllLanes, value, holder) * right[line * width];
    }
  }
  if (component < width) out[static_cast<size_t>(row) * width + component] = sum;
}

}  // namespace

void start_project(cudaStream_t stream, const Rows& rows, const double* v, int32_t width,
                   const double* shift, float* out) {
  const dim3 grid(row_grid(rows), divide_up(width, 2 * kWarp));
  project<<<grid, kRowThreads, 0, stream>>>(rows, v, width, shift, out);
}

void start_csr_times(cudaStream_t stream, int32_t rows, const int32_t* offsets,
                     const int32_t* columns, const double* values, const double* right,
                     int32_t width, double* out) {
  const dim3 grid(divide_up(rows, kRowThreads / kWarp), divide_up(width, kWarp));
  csr_times<<<grid, kRowThreads, 0, stream>>>(rows, offsets, columns, values, right, width, out);
}

}  // namespace scpipe::cuda
