#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "core/parallel.hpp"
#include "core/range.hpp"
#include "kernels/backend/backend.hpp"
#include "kernels/backend/team.hpp"

namespace scpipe {

// Elements in a back end's memory. The host can't index it: data() is for kernels and copies.
template <typename T>
class BackendArray {
 public:
  BackendArray() = default;
  BackendArray(std::pmr::memory_resource* memory, size_t size)
      : buffer_(memory, size * sizeof(T)) {}

  T* data() const { return buffer_.as<T>(); }
  size_t size() const { return buffer_.size() / sizeof(T); }
  void release() { buffer_.release(); }

 private:
  Buffer buffer_;
};

#ifdef SCPIPE_WITH_CUDA
constexpr bool kWithCuda = true;
#else
constexpr bool kWithCuda = false;
#endif

// Defined in kernels/backend/cuda/grid.cuh, for each kernel that a .cu file names in
// SCPIPE_GPU_KERNEL.
template <typename Kernel>
void run_on_gpu(Lane& lane, size_t count, const Kernel& kernel);

// Runs kernels that are written once for both back ends. A kernel is a struct of numbers and
// pointers into the back end's memory, with `SCPIPE_SHARED void operator()(size_t index) const`.
// Its calls run in any order and side by side, so they may meet only in kernels/math/atomics.hpp.
// When a method returns, its work is done. Nothing here is collective.
class Grid {
 public:
  // For a stage's own thread.
  Grid(Backend& backend, int threads)
      : backend_(backend), own_lane_(backend.make_lane()), lane_(*own_lane_), threads_(threads) {}
  // Inside a visit, beside other lanes.
  Grid(Backend& backend, Lane& lane) : backend_(backend), lane_(lane), threads_(1) {}

  Backend& backend() const { return backend_; }
  int threads() const { return threads_; }
  // How many consecutive indices make a team of kernels/backend/team.hpp.
  size_t team_size() const { return backend_.has_device() ? team::kSizeOnGpu : 1; }

  // A CPU thread takes `grain` consecutive indices at a time.
  template <typename Kernel>
  void run(size_t count, const Kernel& kernel, size_t grain = 4096) const {
    if (count == 0) return;
    if constexpr (kWithCuda) {
      if (backend_.has_device()) return run_on_gpu(lane_, count, kernel);
    }
    parallel_for(divide_up(count, grain), threads_, [&](size_t part, int) {
      const Kernel own = kernel;  // which no store can alias
      const size_t end = std::min(count, (part + 1) * grain);
      for (size_t index = part * grain; index < end; ++index) own(index);
    });
  }

  // For work that is tuned for each back end. `Job` holds the arguments, and has
  // `on_cpu(int threads) const` in its family's cpu.cpp and `on_gpu(Lane&) const` in gpu.cu.
  template <typename Job>
  auto call(const Job& job) const {
    if constexpr (kWithCuda) {
      if (backend_.has_device()) return job.on_gpu(lane_);
    }
    return job.on_cpu(threads_);
  }

  // Uninitialised.
  template <typename T>
  BackendArray<T> array(size_t size) const {
    return {backend_.memory(), size};
  }
  template <typename T>
  BackendArray<T> filled(size_t size, uint8_t byte = 0) const {
    BackendArray<T> values = array<T>(size);
    fill(values.data(), size, byte);
    return values;
  }
  template <typename T>
  void fill(T* values, size_t count, uint8_t byte = 0) const {
    backend_.fill(values, byte, count * sizeof(T));
  }
  // Between any two of host and back-end memory.
  template <typename T>
  void copy(T* to, const T* from, size_t count) const {
    if (count > 0) lane_.copy(to, from, count * sizeof(T));
  }
  template <typename Container>
  auto upload(const Container& values) const {
    auto there = array<typename Container::value_type>(values.size());
    copy(there.data(), values.data(), values.size());
    return there;
  }
  template <typename T>
  std::vector<T> download(const T* values, size_t count) const {
    std::vector<T> here(count);
    copy(here.data(), values, count);
    return here;
  }
  template <typename T>
  std::vector<T> download(const BackendArray<T>& values) const {
    return download(values.data(), values.size());
  }
  template <typename T>
  T read(const T* value) const {
    return download(value, 1).front();
  }

 private:
  Backend& backend_;
  std::unique_ptr<Lane> own_lane_;
  Lane& lane_;
  int threads_;
};

}  // namespace scpipe
