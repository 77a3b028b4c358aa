#pragma once

#include <map>

#include "core/file.hpp"
#include "io/zarr/metadata.hpp"

namespace scpipe::zarr {

struct StoredArray {
  std::filesystem::path store;
  std::string key;
  Metadata metadata;
  // Writers leave out a chunk that holds only the fill value, and a copy may have lost one.
  bool needs_every_file = false;
};

// Undoes the steps. The result has `size` bytes, or if that is 0, as many as it takes. It is empty
// if `stored` is damaged, and lies in `stored` or in `room`.
std::span<const std::byte> decode(std::span<const Step> steps, std::span<const std::byte> stored,
                                  size_t size, std::array<Buffer, 2>& room);

// Those of a vlen-utf8 chunk. Nothing if it is damaged, or hasn't `count` of them.
std::optional<std::vector<std::string_view>> split_strings(std::span<const std::byte> chunk,
                                                           int64_t count);

// Reads an array's chunks on one thread, and keeps the last.
class ChunkReader {
 public:
  // Some values of a chunk, which lie `stride` apart there and side by side in the result.
  struct Run {
    int64_t in_chunk = 0, stride = 1, in_result = 0, count = 0;
  };

  explicit ChunkReader(std::shared_ptr<const StoredArray> array) : array_(std::move(array)) {}

  // Calls `take` for all of these rows. `columns` cuts the second of two axes. While it runs,
  // chunk() and strings() are the run's, or empty where all is the fill value.
  void for_each_run(Range rows, Range columns, const std::function<void(const Run&)>& take);
  std::span<const std::byte> chunk() const { return chunk_; }
  const std::vector<std::string_view>& strings() const { return strings_; }

 private:
  void load(const std::vector<int64_t>& place);
  void open(const std::string& name, int64_t chunks);
  [[noreturn]] void damaged(std::string_view fault) const;

  std::shared_ptr<const StoredArray> array_;
  std::string name_;  // of the open file
  std::optional<File> file_;
  std::vector<uint64_t> index_;  // each chunk's offset and size
  std::optional<std::vector<int64_t>> place_;
  Buffer stored_;
  std::array<Buffer, 2> room_;
  std::span<const std::byte> chunk_;
  std::vector<std::string_view> strings_;
};

}  // namespace scpipe::zarr
