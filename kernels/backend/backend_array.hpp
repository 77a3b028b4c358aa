#pragma once

#include <cstddef>
#include <memory_resource>

#include "core/buffer.hpp"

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

}  // namespace scpipe
