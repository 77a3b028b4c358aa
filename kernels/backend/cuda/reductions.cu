// Sums along rows and along columns, and the upkeep of fixed-point sums.
#include "kernels/backend/cuda/launchers.hpp"
#include "kernels/backend/cuda/row_walk.cuh"

namespace scpipe::cuda {
namespace {

constexpr unsigned kFlatThreads = 256;

__global__ void cell_sums(const __grid_constant__ Rows rows, CellSum* out) {
  const uint32_t slot = warp_slot();
  if (slot >= rows.slots) return;
  WarpTotal total;
  uint32_t nonzero = 0;
  walk_row(rows, slot, [&](const Entry& entry) {
    if (entry.value == 0) return;
    total.add(entry.value);
    ++nonzero;
  });
  const CellSum sum{total.reduce(), warp_sum(nonzero)};
  if (lane_index() == 0) out[slot] = sum;
}

// A value's float32 bits, arranged so that they order as the values do.
__device__ uint32_t rank_key(double value) {
  const auto bits = same_bits<uint32_t>(static_cast<float>(value));
  return bits >> 31 != 0 ? ~bits : bits | 0x80000000U;
}

// Finds the key of the n-th largest entry one bit at a time, by counting, which needs no scratch.
// Counts differ in few bits, and the others are skipped. Entries that tie with it are averaged.
__global__ void top_sums(const __grid_constant__ Rows rows, const int32_t* tops, int32_t top_count,
                         double* out) {
  const uint32_t slot = warp_slot();
  if (slot >= rows.slots) return;
  uint32_t in_all = ~0U;
  uint32_t in_any = 0;
  walk_row(rows, slot, [&](const Entry& entry) {
    if (!entry.exists()) return;
    in_all &= rank_key(entry.value);
    in_any |= rank_key(entry.value);
  });
  in_all = warp_reduce(in_all, [](uint32_t a, uint32_t b) { return a & b; });
  in_any = warp_reduce(in_any, [](uint32_t a, uint32_t b) { return a | b; });

  const int32_t top = tops[blockIdx.y];
  uint32_t threshold = in_all;
  for (uint32_t undecided = in_any & ~in_all; undecided != 0;) {
    const uint32_t bit = 0x80000000U >> __clz(static_cast<int>(undecided));
    undecided &= ~bit;
    int32_t reaching = 0;
    walk_row(rows, slot, [&](const Entry& entry) {
      if (entry.exists() && rank_key(entry.value) >= (threshold | bit)) ++reaching;
    });
    if (warp_sum(reaching) >= top) threshold |= bit;
  }

  WarpTotal above;
  WarpTotal tied;
  int32_t above_count = 0;
  int32_t tied_count = 0;
  walk_row(rows, slot, [&](const Entry& entry) {
    if (!entry.exists()) return;
    if (rank_key(entry.value) > threshold) {
      above.add(entry.value);
      ++above_count;
    } else if (rank_key(entry.value) == threshold) {
      tied.add(entry.value);
      ++tied_count;
    }
  });
  tied_count = warp_sum(tied_count);
  const int32_t taken = min(tied_count, top - warp_sum(above_count));
  const double sum = above.reduce() + tied.reduce() / max(tied_count, 1) * taken;
  if (lane_index() == 0) out[size_t{slot} * top_count + blockIdx.y] = sum;
}

// Every entry goes straight into the shared sums: integer atomics commute, and the sums of even
// many groups stay in the L2 cache.
__global__ void gene_sums(const __grid_constant__ Rows rows, const int32_t* group_of,
                          GeneStatistics statistics, fixed_point::Sums sums) {
  const uint32_t slot = warp_slot();
  if (slot >= rows.slots) return;
  const size_t group = group_of == nullptr ? 0 : group_of[rows.row_of[slot]];
  const size_t first = group * statistics.count() * rows.columns;
  walk_row(rows, slot, [&](const Entry& entry) {
    if (entry.value == 0) return;
    size_t index = first + entry.column;
    if (statistics.nonzero) {
      atomic_add(sums, index, 1);
      index += rows.columns;
    }
    if (statistics.sum) {
      atomic_add(sums, index, entry.value);
      index += rows.columns;
    }
    if (statistics.squares) atomic_add(sums, index, entry.value * entry.value);
  });
}

__global__ void add_terms(const double* terms, fixed_point::Sums sums) {
  const size_t index = size_t{blockIdx.x} * kFlatThreads + threadIdx.x;
  if (index < sums.count) atomic_add(sums, index, terms[index]);
}

__global__ void add_triangle(const double* matrix, size_t n, fixed_point::Sums sums) {
  const size_t row = blockIdx.x;
  for (size_t column = row + threadIdx.x; column < n; column += kFlatThreads) {
    atomic_add(sums, triangle_offset(row, n) + column - row, matrix[row * n + column]);
  }
}

__global__ void join(fixed_point::Sums sums, double* out) {
  const size_t index = size_t{blockIdx.x} * kFlatThreads + threadIdx.x;
  if (index < sums.count) out[index] = sums.value(index);
}

unsigned flat_grid(size_t count) {
  return divide_up<size_t>(count, kFlatThreads);
}

}  // namespace

cudaError_t probe_kernels() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, cell_sums);
}

void start_cell_sums(cudaStream_t stream, const Rows& rows, CellSum* out) {
  cell_sums<<<row_grid(rows), kRowThreads, 0, stream>>>(rows, out);
}

void start_top_sums(cudaStream_t stream, const Rows& rows, const int32_t* tops, int32_t top_count,
                    double* out) {
  top_sums<<<dim3(row_grid(rows), top_count), kRowThreads, 0, stream>>>(rows, tops, top_count, out);
}

void start_gene_sums(cudaStream_t stream, const Rows& rows, const int32_t* group_of,
                     GeneStatistics statistics, fixed_point::Sums sums) {
  gene_sums<<<row_grid(rows), kRowThreads, 0, stream>>>(rows, group_of, statistics, sums);
}

void start_add_terms(cudaStream_t stream, const double* terms, fixed_point::Sums sums) {
  add_terms<<<flat_grid(sums.count), kFlatThreads, 0, stream>>>(terms, sums);
}

void start_add_triangle(cudaStream_t stream, const double* matrix, int32_t n,
                        fixed_point::Sums sums) {
  add_triangle<<<n, kFlatThreads, 0, stream>>>(matrix, n, sums);
}

void start_join(cudaStream_t stream, fixed_point::Sums sums, double* out) {
  join<<<flat_grid(sums.count), kFlatThreads, 0, stream>>>(sums, out);
}

}  // namespace scpipe::cuda
