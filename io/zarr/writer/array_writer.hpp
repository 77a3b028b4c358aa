#pragma once

#include <nlohmann/json.hpp>

#include <map>
#include <mutex>

#include "io/tree/sink.hpp"

namespace scpipe::zarr {

// Where one store's files go.
struct Destination {
  std::filesystem::path folder;
  std::string shown;
  bool gzip = false, sync = false;

  void write(const std::filesystem::path& name, std::span<const std::byte> bytes) const;
  void write_metadata(const output::NewNode& node, nlohmann::json metadata) const;
};

nlohmann::json type_named(DType type);

// One array in one store, in chunks of whole rows that depend on its shape alone. Its values come
// in any order, from any threads and ranks. Whoever completes a chunk writes its file, so no file
// has two writers.
class ArrayWriter {
 public:
  // Of a chunk that this rank can't complete.
  struct Piece {
    int64_t first = 0, count = 0;  // values of the array
    Bytes bytes;

    static auto wired(auto& self) { return std::tie(self.first, self.count, self.bytes); }
  };

  // A `width` of 0 is for strings.
  ArrayWriter(Destination to, output::NewNode node, std::vector<int64_t> shape, nlohmann::json type,
              size_t width);

  void write_metadata() const;
  void add(int64_t first_row, std::span<const std::byte> values);
  void add(int64_t first_row, const Strings& strings, Range which);
  void add(Piece piece);
  std::vector<Piece> take_unfinished();

 private:
  int64_t values_in(int64_t chunk) const;
  void write_chunk(int64_t chunk, std::span<const std::byte> values) const;

  Destination to_;
  output::NewNode node_;
  std::vector<int64_t> shape_, chunk_shape_;
  nlohmann::json type_;
  size_t width_;
  int64_t values_ = 1, chunk_values_ = 1;
  std::mutex mutex_;
  std::map<int64_t, std::vector<Piece>> unfinished_;
};

}  // namespace scpipe::zarr
