#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "core/dtype.hpp"

namespace scpipe::output {

constexpr int kDeflateLevel = 1;

// Small arrays stay plain: a chunk index would cost more than they can shrink.
bool is_worth_deflating(DType type, const std::vector<int64_t>& shape);
// A chunk is whole rows, and depends on the shape alone.
int64_t rows_per_chunk(DType type, const std::vector<int64_t>& shape);

// Cuts one dataset's bytes into chunks, as they come in any order and from any threads. The thread
// that completes a chunk deflates it.
class ChunkPacker {
 public:
  using Deliver = std::function<void(int64_t chunk, std::span<const std::byte> deflated)>;

  ChunkPacker(int64_t total_bytes, int64_t chunk_bytes, Deliver deliver)
      : total_bytes_(total_bytes), chunk_bytes_(chunk_bytes), deliver_(std::move(deliver)) {}

  int64_t chunk_bytes() const { return chunk_bytes_; }
  void add(int64_t offset, std::span<const std::byte> bytes);

 private:
  struct Unfinished {
    std::vector<std::byte> bytes;
    int64_t filled = 0;
  };

  void add_part(int64_t chunk, int64_t offset, std::span<const std::byte> bytes);
  void deflate(int64_t chunk, std::span<const std::byte> bytes) const;

  int64_t total_bytes_;
  int64_t chunk_bytes_;
  Deliver deliver_;
  std::mutex mutex_;
  std::map<int64_t, Unfinished> unfinished_;
};

}  // namespace scpipe::output
