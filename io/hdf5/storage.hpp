#pragma once

#include <map>
#include <mutex>

#include "io/hdf5/node.hpp"

namespace scpipe::hdf5 {

// Where a dataset's bytes lie in its file, as HDF5 told once, so that any thread can read them
// without the lock. The dataset is seen as rows × columns, in a grid of chunks.
struct Storage final : tree::OpenArray {
  enum class Access : uint8_t {
    library,     // only HDF5 can read it
    contiguous,  // at `address`
    addressed,   // `chunks` has the place of each chunk
  };
  struct Chunk {
    int64_t address = 0;
    uint32_t bytes = 0;  // none if it was never written
    uint32_t skipped_filters = 0;
  };

  explicit Storage(const Node& dataset);
  std::unique_ptr<tree::ArrayReader> reader() const override;

  size_t chunk_bytes() const { return chunk_rows * chunk_columns * value_bytes; }
  int64_t chunks_across() const { return divide_up(columns, chunk_columns); }

  std::filesystem::path path;
  std::string key;
  Access access = Access::library;
  DType type = DType::u8;
  size_t value_bytes = 0;
  int64_t rows = 0, columns = 0;
  int64_t chunk_rows = 1, chunk_columns = 1;
  std::vector<Filter> filters;
  int64_t address = 0;
  std::vector<Chunk> chunks;  // in C order
  // The dataset, where reading it takes HDF5's help.
  std::shared_ptr<const Node> node;

  // Decoded chunks that are too large for each reader to have its own copy.
  mutable std::mutex large_chunks_mutex;
  mutable std::map<int64_t, std::weak_ptr<Buffer>> large_chunks;
};

// If not, chunked datasets are Access::library.
bool can_list_chunks();

}  // namespace scpipe::hdf5
