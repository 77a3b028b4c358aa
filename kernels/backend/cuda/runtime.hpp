#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>
#include <memory_resource>

// The CUDA runtime, with every call checked and every handle owned.
namespace scpipe::cuda {

void check(cudaError_t status, const char* doing);

// Makes this rank's GPU the calling thread's. Every entry point that a thread may come through
// first calls it, since the choice is made for each thread.
void select_device(int device);
void use_device();
// The same for destructors, which can't throw.
cudaError_t try_to_use_device();

class Stream {
 public:
  Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  operator cudaStream_t() const { return stream_; }
  // Also reports a launch that failed.
  void wait() const;
  void start_copy(void* to, const void* from, size_t bytes) const;

 private:
  cudaStream_t stream_ = nullptr;
};

// A point in a stream that a thread can wait for while the stream goes on.
class Event {
 public:
  Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  void record(cudaStream_t stream) const;
  void wait() const;

 private:
  cudaEvent_t event_ = nullptr;
};

// GPU memory from a pool, which neither stalls running kernels nor returns memory between uses.
// Memory must be idle when it is freed.
class DeviceMemory final : public std::pmr::memory_resource {
 public:
  explicit DeviceMemory(int device);
  ~DeviceMemory() override;

  // As Backend::device_footprint(); 0 without a pool, which leaves no gaps.
  int64_t footprint(int64_t wanted);
  int64_t in_use() const { return in_use_; }

 private:
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* data, size_t bytes, size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  Stream stream_;
  std::atomic<int64_t> in_use_ = 0;
  cudaMemPool_t pool_ = nullptr;  // null where the GPU has no pools
};

// Page-locked host memory, which kernels can also write to directly.
class PinnedMemory final : public std::pmr::memory_resource {
 public:
  explicit PinnedMemory(int device);

 private:
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* data, size_t bytes, size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  bool can_register_ = false;
};

}  // namespace scpipe::cuda
