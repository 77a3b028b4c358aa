#pragma once

#include <cstdint>

namespace scpipe {

// Bytes on the host and on the GPU.
struct Memory {
  int64_t host = 0;
  int64_t device = 0;
};

// How a rank's memory limits are spent. None of it changes a result.
struct MemoryBudget {
  int workers = 1;
  Memory each_worker;
  // For cached blocks, and for what steps reserve.
  Memory store;
  // All that may be allocated on the GPU.
  int64_t whole_device = 0;
  // Blocks in scratch would only take memory beyond the limit.
  bool scratch_is_memory = false;
};

}  // namespace scpipe
