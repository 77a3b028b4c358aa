#include <algorithm>

#include "core/lists.hpp"
#include "io/hdf5/storage.hpp"
#include "io/shard_checks.hpp"

namespace scpipe::hdf5 {
namespace {

constexpr size_t kLargeChunkBytes = 8 << 20;
// What HDF5 reads in one turn at the lock.
constexpr int64_t kBytesPerTurn = 4 << 20;

Range overlap(Range range, int64_t begin, int64_t length) {
  return {std::max(range.begin, begin), std::min(range.end, begin + length)};
}

// Reads one dataset on one thread, without the lock wherever its storage allows.
class DatasetReader final : public tree::ArrayReader {
 public:
  explicit DatasetReader(std::shared_ptr<const Storage> storage);

  void read(Range rows, Range columns, std::byte* values) override;

 private:
  // Returns false where only HDF5 can give the values.
  bool read_directly(Range rows, Range columns, std::byte* values);
  bool read_from_chunk(int64_t down, int64_t across, Range rows, Range columns, std::byte* values);
  const std::byte* decoded_chunk(int64_t down, int64_t across);
  bool decode(int64_t down, int64_t across, Buffer& into);

  std::shared_ptr<const Storage> storage_;
  File file_;
  ChunkDecoder decoder_;
  Buffer stored_;
  std::shared_ptr<Buffer> decoded_;
  int64_t decoded_index_ = -1;
};

DatasetReader::DatasetReader(std::shared_ptr<const Storage> storage)
    : ArrayReader(storage->type, storage->columns),
      storage_(std::move(storage)),
      file_(File::open_to_read(storage_->path)) {}

void DatasetReader::read(Range rows, Range columns, std::byte* values) {
  if (rows.empty() || columns.empty() || read_directly(rows, columns, values)) return;
  const auto row_bytes = static_cast<int64_t>(columns.size() * storage_->value_bytes);
  const int64_t step = std::max<int64_t>(kBytesPerTurn / row_bytes, 1);
  const Range cut = columns.size() == storage_->columns ? Range{} : columns;
  for (int64_t row = rows.begin; row < rows.end; row += step) {
    storage_->node->read(overlap(rows, row, step), cut, values + (row - rows.begin) * row_bytes);
  }
}

bool DatasetReader::read_directly(Range rows, Range columns, std::byte* values) {
  const Storage& storage = *storage_;
  if (rows.begin < 0 || rows.end > storage.rows || columns.end > storage.columns) {
    refuse_change(storage.path);
  }
  if (storage.access == Storage::Access::library) return false;
  if (storage.access == Storage::Access::contiguous) {
    const auto value_bytes = static_cast<int64_t>(storage.value_bytes);
    const int64_t step = columns.size() == storage.columns ? rows.size() : 1;
    const size_t bytes = step * columns.size() * value_bytes;
    for (int64_t row = rows.begin; row < rows.end; row += step, values += bytes) {
      file_.read(storage.address + (row * storage.columns + columns.begin) * value_bytes,
                 {values, bytes});
    }
    return true;
  }
  for (int64_t down = rows.begin / storage.chunk_rows; down * storage.chunk_rows < rows.end;
       ++down) {
    for (int64_t across = columns.begin / storage.chunk_columns;
         across * storage.chunk_columns < columns.end; ++across) {
      if (!read_from_chunk(down, across, rows, columns, values)) return false;
    }
  }
  return true;
}

// Fills the part of `values` that one chunk holds, unless that chunk was never written.
bool DatasetReader::read_from_chunk(int64_t down, int64_t across, Range rows, Range columns,
                                    std::byte* values) {
  const Storage& storage = *storage_;
  const int64_t top = down * storage.chunk_rows;
  const int64_t left = across * storage.chunk_columns;
  const Range own_rows = overlap(rows, top, storage.chunk_rows);
  const Range own_columns = overlap(columns, left, storage.chunk_columns);
  const size_t from_stride = storage.chunk_columns * storage.value_bytes;
  const size_t to_stride = columns.size() * storage.value_bytes;
  const size_t width = own_columns.size() * storage.value_bytes;
  const size_t skipped = (own_rows.begin - top) * from_stride;
  const size_t bytes = own_rows.size() * from_stride;
  const bool in_one_piece = width == from_stride && width == to_stride;
  std::byte* to = values + (own_rows.begin - rows.begin) * to_stride +
                  (own_columns.begin - columns.begin) * storage.value_bytes;

  const std::byte* from = nullptr;
  if (storage.filters.empty() && storage.access == Storage::Access::addressed) {
    const Storage::Chunk& chunk = storage.chunks[down * storage.chunks_across() + across];
    if (chunk.bytes == 0) return false;
    if (chunk.bytes < storage.chunk_bytes()) {
      report_damage(storage.path, fmt::format("a chunk of {} is too short", storage.key));
    }
    std::byte* place = in_one_piece ? to : stored_.room_for(bytes);
    file_.read(chunk.address + static_cast<int64_t>(skipped), {place, bytes});
    if (in_one_piece) return true;
    from = place;
  } else {
    from = decoded_chunk(down, across);
    if (from == nullptr) return false;
    from += skipped;
  }
  if (in_one_piece) {
    std::memcpy(to, from, bytes);
    return true;
  }
  from += (own_columns.begin - left) * storage.value_bytes;
  for (int64_t row = 0; row < own_rows.size(); ++row) {
    std::memcpy(to + row * to_stride, from + row * from_stride, width);
  }
  return true;
}

const std::byte* DatasetReader::decoded_chunk(int64_t down, int64_t across) {
  const int64_t index = down * storage_->chunks_across() + across;
  if (index == decoded_index_) return decoded_->data();
  decoded_index_ = -1;
  if (storage_->chunk_bytes() < kLargeChunkBytes) {
    if (!decoded_) decoded_ = std::make_shared<Buffer>();
    if (!decode(down, across, *decoded_)) return nullptr;
  } else {
    const std::scoped_lock guard(storage_->large_chunks_mutex);
    decoded_ = storage_->large_chunks[index].lock();
    if (!decoded_) {
      decoded_ = std::make_shared<Buffer>();
      if (!decode(down, across, *decoded_)) return nullptr;
      storage_->large_chunks[index] = decoded_;
      stored_.release();
      decoder_ = {};
    }
  }
  decoded_index_ = index;
  return decoded_->data();
}

bool DatasetReader::decode(int64_t down, int64_t across, Buffer& into) {
  const Storage& storage = *storage_;
  const Storage::Chunk& chunk = storage.chunks[down * storage.chunks_across() + across];
  file_.read(chunk.address, {stored_.room_for(chunk.bytes), chunk.bytes});
  if (chunk.bytes == 0) return false;
  const size_t bytes = storage.chunk_bytes();
  const size_t ratio = std::ranges::max(mapped(storage.filters, &Filter::largest_ratio));
  if (bytes > chunk.bytes * ratio ||
      !decoder_.decode(storage.filters, chunk.skipped_filters, {stored_.data(), chunk.bytes},
                       {into.room_for(bytes), bytes})) {
    report_damage(storage.path,
                  fmt::format("the chunk of {} from position {} on can't be decoded, or fails its "
                              "checksum",
                              storage.key, down * storage.chunk_rows));
  }
  return true;
}

}  // namespace

std::unique_ptr<tree::ArrayReader> Storage::reader() const {
  return std::make_unique<DatasetReader>(
      std::static_pointer_cast<const Storage>(shared_from_this()));
}

}  // namespace scpipe::hdf5
