#pragma once

#include <algorithm>
#include <cstdint>

namespace scpipe {

// Bytes on the host and on the GPU.
struct Memory {
  int64_t host = 0;
  int64_t device = 0;

  Memory operator+(Memory more) const { return {host + more.host, device + more.device}; }
  Memory operator-(Memory less) const { return *this + less * -1; }
  Memory operator*(int64_t times) const { return {host * times, device * times}; }
  Memory at_least(Memory other) const {
    return {std::max(host, other.host), std::max(device, other.device)};
  }
};

// How a rank's memory limits are spent. None of it changes a result.
struct MemoryBudget {
  int workers = 1;
  Memory each_worker;
  // For cached blocks, and for what steps reserve.
  Memory store;
  // All that the process may hold of the host, and allocate on the GPU.
  Memory whole;
  // Blocks in scratch would only take memory beyond the limit.
  bool scratch_is_memory = false;
};

}  // namespace scpipe
