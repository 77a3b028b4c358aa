#include "kernels/backend/cuda/runtime.hpp"

#include <algorithm>

#include "core/buffer.hpp"
#include "core/context.hpp"
#include "core/error.hpp"

namespace scpipe::cuda {
namespace {

// A rank has one GPU for its whole life.
std::atomic<int> selected_device = 0;

constexpr size_t kPageSize = 4096;
constexpr size_t kLeastRegistered = size_t{1} << 21;

bool has_attribute(cudaDeviceAttr attribute, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, device), "ask about the GPU");
  return value != 0;
}

}  // namespace

cudaError_t try_to_use_device() {
  thread_local int current = -1;
  return current == selected_device ? cudaSuccess : cudaSetDevice(current = selected_device);
}

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // clears it
  if (status == cudaErrorMemoryAllocation) {
    throw SystemError(
        "out of GPU memory; set resources.gpu_memory to what this rank may really use, "
        "or use more GPUs");
  }
  throw SystemError("CUDA could not {}: {}", doing, cudaGetErrorString(status));
}

void select_device(int device) {
  selected_device = device;
  check(cudaSetDevice(device), "start the GPU");
}

void use_device() {
  check(try_to_use_device(), "select the GPU");
}

Stream::Stream() {
  use_device();
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "make a stream");
}

Stream::~Stream() {
  try_to_use_device();
  cudaStreamDestroy(stream_);
}

void Stream::wait() const {
  use_device();
  check(cudaGetLastError(), "launch a kernel");
  check(cudaStreamSynchronize(stream_), "run a kernel");
}

void Stream::start_copy(void* to, const void* from, size_t bytes) const {
  use_device();
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copy");
}

Event::Event() {
  use_device();
  check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "make an event");
}

Event::~Event() {
  try_to_use_device();
  cudaEventDestroy(event_);
}

void Event::record(cudaStream_t stream) const {
  use_device();
  check(cudaGetLastError(), "launch a kernel");
  check(cudaEventRecord(event_, stream), "record an event");
}

void Event::wait() const {
  use_device();
  check(cudaEventSynchronize(event_), "run a kernel");
}

DeviceMemory::DeviceMemory(int device) {
  if (!has_attribute(cudaDevAttrMemoryPoolsSupported, device)) return;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  check(cudaMemPoolCreate(&pool_, &properties), "make a memory pool");
  uint64_t keep_all = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep_all),
        "set up a pool");
}

DeviceMemory::~DeviceMemory() {
  try_to_use_device();
  if (pool_ != nullptr) cudaMemPoolDestroy(pool_);
}

int64_t DeviceMemory::footprint(int64_t wanted) {
  if (pool_ == nullptr) return 0;
  use_device();
  const auto held = [&] {
    uint64_t bytes = 0;
    check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &bytes),
          "ask about a pool");
    return static_cast<int64_t>(bytes);
  };
  if (held() > wanted) {
    stream_.wait();  // only frees that have been waited for count
    check(cudaMemPoolTrimTo(pool_, std::max<int64_t>(wanted, 0)), "give memory back");
  }
  return held();
}

void* DeviceMemory::do_allocate(size_t bytes, size_t /*alignment*/) {
  Context::current().device_meter.count(bytes);
  use_device();
  void* data = nullptr;
  if (pool_ == nullptr) {
    check(cudaMalloc(&data, bytes), "allocate memory");
  } else {
    check(cudaMallocFromPoolAsync(&data, bytes, pool_, stream_), "allocate memory");
    stream_.wait();
  }
  in_use_ += static_cast<int64_t>(bytes);
  return data;
}

void DeviceMemory::do_deallocate(void* data, size_t bytes, size_t /*alignment*/) {
  in_use_ -= static_cast<int64_t>(bytes);
  try_to_use_device();
  if (pool_ == nullptr) {
    cudaFree(data);
  } else {
    cudaFreeAsync(data, stream_);
  }
}

PinnedMemory::PinnedMemory(int device)
    : can_register_(has_attribute(cudaDevAttrHostRegisterSupported, device) &&
                    has_attribute(cudaDevAttrCanUseHostPointerForRegisteredMem, device)) {}

void* PinnedMemory::do_allocate(size_t bytes, size_t /*alignment*/) {
  use_device();
  void* data = nullptr;
  if (!can_register_ || bytes < kLeastRegistered) {
    const cudaError_t status = cudaHostAlloc(&data, bytes, cudaHostAllocMapped);
    if (status == cudaErrorMemoryAllocation) throw std::bad_alloc();
    check(status, "lock host memory");
    return data;
  }
  // Faulting the pages in here lets lanes do so side by side, where the driver would take turns.
  data = host_memory()->allocate(bytes, kPageSize);
  for (size_t page = 0; page < bytes; page += kPageSize)
    static_cast<volatile char*>(data)[page] = 0;
  const cudaError_t status = cudaHostRegister(data, bytes, cudaHostRegisterMapped);
  if (status != cudaSuccess) host_memory()->deallocate(data, bytes, kPageSize);
  if (status == cudaErrorMemoryAllocation) throw std::bad_alloc();
  check(status, "lock host memory");
  return data;
}

void PinnedMemory::do_deallocate(void* data, size_t bytes, size_t /*alignment*/) {
  try_to_use_device();
  if (!can_register_ || bytes < kLeastRegistered) {
    cudaFreeHost(data);
  } else {
    cudaHostUnregister(data);
    host_memory()->deallocate(data, bytes, kPageSize);
  }
}

}  // namespace scpipe::cuda
