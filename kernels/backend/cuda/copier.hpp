#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/buffer.hpp"
#include "kernels/backend/cuda/runtime.hpp"

namespace scpipe::cuda {

// Copies between any two of host and GPU memory. The driver lets only one thread at a time copy
// ordinary pages, so large ones go through pinned buffers here, on several threads.
class Copier {
 public:
  Copier(std::pmr::memory_resource* pinned, int threads) : pinned_(pinned), threads_(threads) {}

  // Thread-safe. It comes after the work on `stream`, and is done when it returns.
  void copy(void* to, const void* from, size_t bytes, const Stream& stream);

 private:
  struct Relay {
    Stream stream;
    Buffer buffer;
  };

  std::unique_ptr<Relay> borrow();
  void give_back(std::unique_ptr<Relay> relay);

  std::pmr::memory_resource* pinned_;
  int threads_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Relay>> idle_;
};

}  // namespace scpipe::cuda
