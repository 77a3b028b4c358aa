#pragma once

#include <cstdint>

// What a rank takes of its GPU beside scpipe's own allocations. `check` needs these in any build.
namespace scpipe::gpu_overhead {

constexpr int64_t kContextBytes = 600'000'000;

// The dense rows that a Gram matrix is summed from, and the side of the square that is kept for it.
constexpr int64_t kGramTileElements = int64_t{1} << 23;
constexpr int64_t kUsualGramColumns = 2000;

// The libraries' code and their own workspaces.
constexpr int64_t library_bytes(bool with_nccl) {
  constexpr int64_t kAlgebraBytes = 300'000'000;
  constexpr int64_t kNcclBytes = 1'600'000'000;  // its buffers grow with the links between the GPUs
  return kAlgebraBytes + (with_nccl ? kNcclBytes : 0);
}

}  // namespace scpipe::gpu_overhead
