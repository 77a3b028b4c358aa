// Kernels that copy a view's values out.
#include "kernels/backend/cuda/launchers.hpp"
#include "kernels/backend/cuda/row_walk.cuh"

namespace scpipe::cuda {
namespace {

template <typename T>
__device__ void store(void* array, DType type, size_t place, T value) {
  if (type == DType::u16) {
    static_cast<uint16_t*>(array)[place] = static_cast<uint16_t>(value);
  } else if (type == DType::f32) {
    static_cast<float*>(array)[place] = static_cast<float>(value);
  } else if (type == DType::f64) {
    static_cast<double*>(array)[place] = value;
  } else {
    static_cast<int32_t*>(array)[place] = static_cast<int32_t>(value);
  }
}

// A vote tells each lane how many before it have an entry, which keeps the order.
__global__ void compact(const __grid_constant__ Rows rows, EntryTarget target) {
  const uint32_t slot = warp_slot();
  if (slot >= rows.slots) return;
  uint32_t next = target.offsets[slot];
  walk_row(rows, slot, [&](const Entry& entry) {
    const unsigned holders = __ballot_sync(kAllLanes, entry.value != 0);
    if (entry.value != 0) {
      const uint32_t place = next + __popc(holders & ((1U << lane_index()) - 1));
      store(target.indices, target.index_type, place, target.as_genes ? entry.gene : entry.column);
      store(target.values, target.value_type, place, entry.value);
    }
    next += __popc(holders);
  });
}

__global__ void scatter(const __grid_constant__ Rows rows, DType type, void* out) {
  const uint32_t slot = warp_slot();
  if (slot >= rows.slots) return;
  walk_row(rows, slot, [&](const Entry& entry) {
    if (entry.exists()) store(out, type, size_t{slot} * rows.columns + entry.column, entry.value);
  });
}

}  // namespace

void start_compact(cudaStream_t stream, const Rows& rows, EntryTarget target) {
  compact<<<row_grid(rows), kRowThreads, 0, stream>>>(rows, target);
}

void start_scatter(cudaStream_t stream, const Rows& rows, DType type, void* out) {
  scatter<<<row_grid(rows), kRowThreads, 0, stream>>>(rows, type, out);
}

}  // namespace scpipe::cuda
