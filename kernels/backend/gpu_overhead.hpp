#pragma once

#include <cstdint>

// What a rank takes of its GPU beside scpipe's own allocations. `check` needs these in any build.
namespace scpipe::gpu_overhead {

constexpr int64_t kContextBytes = 600'000'000;

// The libraries' code and their own workspaces.
constexpr int64_t library_bytes(bool with_nccl) {
  constexpr int64_t kAlgebraBytes = 300'000'000;
  constexpr int64_t kNcclBytes = 400'000'000;
  return kAlgebraBytes + (with_nccl ? kNcclBytes : 0);
}

}  // namespace scpipe::gpu_overhead
