#include "kernels/backend/cuda/runtime.hpp"
#include "kernels/backend/cuda/slices.hpp"
#include "kernels/backend/cuda/warp.cuh"

// A block takes a patch of 32 by 32, and turns it in shared memory.
namespace scpipe::cuda {
namespace {

constexpr int kPatchRows = 8;  // of threads
constexpr int kBias = 1023;
// A column's values are scaled to below 2^54, which leaves the leading byte room for a carry.
constexpr int kSlicedBits = 8 * Slices::kCount - 2;

__device__ int32_t exponent_of(uint64_t bits) {
  return static_cast<int32_t>(bits >> 52 & 0x7FF);
}

__global__ void find_exponents(const uint64_t* tile, Slices slices) {
  const int32_t column = blockIdx.x * kWarp + threadIdx.x;
  int32_t largest = 0;
  for (int32_t row = blockIdx.y * kWarp + threadIdx.y;
       row < min(slices.rows, static_cast<int32_t>(blockIdx.y + 1) * kWarp) &&
       column < slices.columns;
       row += kPatchRows) {
    largest = max(largest, exponent_of(tile[size_t{1} * row * slices.columns + column]));
  }
  if (largest > 0) atomicMax(slices.exponents() + column, largest);
}

// By shifting the mantissa, so that it takes no float64 instruction.
__device__ int64_t scaled_to(uint64_t bits, int32_t largest) {
  const int32_t shift = 56 - kSlicedBits + largest - exponent_of(bits);
  if (exponent_of(bits) == 0 || shift > 57) return 0;
  const uint64_t mantissa = (bits << 12 >> 9) | uint64_t{1} << 55;
  const auto size = static_cast<int64_t>(((mantissa >> (shift - 1)) + 1) >> 1);
  return bits >> 63 != 0 ? -size : size;
}

__global__ void cut_slices(const uint64_t* tile, Slices slices) {
  __shared__ int64_t patch[kWarp][kWarp + 1];
  for (unsigned i = threadIdx.y; i < kWarp; i += kPatchRows) {
    const int32_t row = blockIdx.y * kWarp + i, column = blockIdx.x * kWarp + threadIdx.x;
    patch[i][threadIdx.x] =
        row < slices.rows && column < slices.columns
            ? scaled_to(tile[size_t{1} * row * slices.columns + column], slices.exponents()[column])
            : 0;
  }
  __syncthreads();
  for (unsigned i = threadIdx.y; i < kWarp; i += kPatchRows) {
    const size_t place =
        size_t{blockIdx.x * kWarp + i} * slices.depth() + blockIdx.y * kWarp + threadIdx.x;
    int64_t rest = patch[threadIdx.x][i];
    for (int index = Slices::kCount - 1; index >= 0; --index) {
      const auto digit = static_cast<int8_t>(rest);
      slices.slice(index)[place] = digit;
      rest = (rest - digit) >> 8;
    }
  }
}

__global__ void fold_order(Slices slices, int order, double* square) {
  if (blockIdx.x < blockIdx.y) return;
  __shared__ int32_t turned[kWarp][kWarp + 1];
  const size_t side = slices.side();
  for (unsigned i = threadIdx.y; i < kWarp && order > 0; i += kPatchRows) {
    turned[i][threadIdx.x] =
        slices.mixed()[(blockIdx.x * kWarp + i) * side + blockIdx.y * kWarp + threadIdx.x];
  }
  __syncthreads();
  for (unsigned i = threadIdx.y; i < kWarp; i += kPatchRows) {
    const int32_t row = blockIdx.y * kWarp + i, column = blockIdx.x * kWarp + threadIdx.x;
    if (column < row || column >= slices.columns) continue;
    int64_t term = order % 2 == 0 ? slices.pure()[row * side + column] : 0;
    if (order > 0) term += int64_t{slices.mixed()[row * side + column]} + turned[threadIdx.x][i];
    double& sum = square[size_t{1} * row * slices.columns + column];
    sum = fma(order + 1 == Slices::kCount ? 0 : sum, 0x1p-8, static_cast<double>(term));
    constexpr int kLeadingUnit = 8 * (Slices::kCount - 1) - kSlicedBits + 1 - kBias;
    if (order == 0)
      sum = ldexp(sum, slices.exponents()[row] + slices.exponents()[column] + 2 * kLeadingUnit);
  }
}

}  // namespace

void start_slicing(cudaStream_t stream, const double* tile, const Slices& slices) {
  const dim3 patches(slices.side() / kWarp, slices.depth() / kWarp), threads(kWarp, kPatchRows);
  const auto* bits = reinterpret_cast<const uint64_t*>(tile);
  check(cudaMemsetAsync(slices.exponents(), 0, slices.side() * sizeof(int32_t), stream),
        "clear memory");
  find_exponents<<<patches, threads, 0, stream>>>(bits, slices);
  cut_slices<<<patches, threads, 0, stream>>>(bits, slices);
}

void start_folding(cudaStream_t stream, const Slices& slices, int order, double* square) {
  const dim3 patches(slices.side() / kWarp, slices.side() / kWarp), threads(kWarp, kPatchRows);
  fold_order<<<patches, threads, 0, stream>>>(slices, order, square);
}

}  // namespace scpipe::cuda
