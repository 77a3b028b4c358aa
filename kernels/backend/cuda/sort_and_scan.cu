#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "core/buffer.hpp"
#include "kernels/backend/cuda/lane_access.hpp"
#include "kernels/backend/sort_and_scan.hpp"

namespace scpipe {
namespace {

// A CUB algorithm is called twice: for the size of its workspace, and to run.
template <typename Algorithm>
void run_cub(Lane& lane, const char* doing, Algorithm algorithm) {
  size_t bytes = 0;
  cuda::check(algorithm(nullptr, bytes), doing);
  const Buffer workspace(cuda::memory_of(lane), bytes + 1);  // never null
  cuda::check(algorithm(workspace.data(), bytes), doing);
  cuda::stream_of(lane).wait();
}

}  // namespace

void SortByKey::on_gpu(Lane& lane) const {
  if (count < 2 || end_bit <= first_bit) return;
  const cuda::Stream& stream = cuda::stream_of(lane);
  const Buffer other_keys(cuda::memory_of(lane), count * sizeof(uint64_t));
  const Buffer other_values(cuda::memory_of(lane),
                            values == nullptr ? 0 : count * sizeof(uint32_t));
  cub::DoubleBuffer<uint64_t> both_keys(keys, other_keys.as<uint64_t>());
  cub::DoubleBuffer<uint32_t> both_values(values, other_values.as<uint32_t>());
  run_cub(lane, "sort", [&](void* workspace, size_t& bytes) {
    if (values == nullptr) {
      return cub::DeviceRadixSort::SortKeys(workspace, bytes, both_keys, count, first_bit, end_bit,
                                            stream);
    }
    return cub::DeviceRadixSort::SortPairs(workspace, bytes, both_keys, both_values, count,
                                           first_bit, end_bit, stream);
  });
  if (both_keys.Current() != keys) stream.start_copy(keys, other_keys.data(), other_keys.size());
  if (both_values.Current() != values) {
    stream.start_copy(values, other_values.data(), other_values.size());
  }
  stream.wait();
}

int64_t ExclusiveSum::on_gpu(Lane& lane) const {
  if (count == 0) return 0;
  const cuda::Stream& stream = cuda::stream_of(lane);
  const auto last = [&] {
    int64_t value = 0;
    stream.start_copy(&value, values + count - 1, sizeof(value));
    stream.wait();
    return value;
  };
  const int64_t last_term = last();
  run_cub(lane, "add up", [&](void* workspace, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(workspace, bytes, values, values, count, stream);
  });
  return last() + last_term;
}

}  // namespace scpipe
