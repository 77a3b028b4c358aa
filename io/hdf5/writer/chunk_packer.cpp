#include "io/hdf5/writer/chunk_packer.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <memory>

#include "io/tree/sink.hpp"

namespace scpipe::output {
namespace {

// Within the chunk cache that HDF5 gives a reader by default, so that slicing rows stays cheap.
constexpr int64_t kChunkBytes = int64_t{1} << 18;
constexpr int64_t kLeastDeflatedBytes = int64_t{1} << 13;
// A chunk is at least a row, and HDF5 counts its bytes in 32 bits.
constexpr int64_t kMostRowBytes = int64_t{1} << 30;

int64_t row_bytes(DType type, const std::vector<int64_t>& shape) {
  return row_size(shape) * static_cast<int64_t>(size_of(type));
}

}  // namespace

bool is_worth_deflating(DType type, const std::vector<int64_t>& shape) {
  const int64_t bytes = row_bytes(type, shape);
  return !shape.empty() && shape[0] * bytes >= kLeastDeflatedBytes && bytes <= kMostRowBytes;
}

int64_t rows_per_chunk(DType type, const std::vector<int64_t>& shape) {
  return std::clamp<int64_t>(kChunkBytes / row_bytes(type, shape), 1, shape[0]);
}

void ChunkPacker::add(int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const int64_t chunk = offset / chunk_bytes_;
    const int64_t within = offset % chunk_bytes_;
    const int64_t count = std::min<int64_t>(chunk_bytes_ - within, std::ssize(bytes));
    if (count == chunk_bytes_) {
      deflate(chunk, bytes.first(count));
    } else {
      add_part(chunk, within, bytes.first(count));
    }
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void ChunkPacker::add_part(int64_t chunk, int64_t offset, std::span<const std::byte> bytes) {
  std::unique_lock lock(mutex_);
  Unfinished& parts = unfinished_[chunk];
  parts.bytes.resize(chunk_bytes_);  // HDF5 stores the last chunk at full size too
  std::copy(bytes.begin(), bytes.end(), parts.bytes.begin() + offset);
  parts.filled += std::ssize(bytes);
  if (parts.filled < std::min(chunk_bytes_, total_bytes_ - chunk * chunk_bytes_)) return;
  const auto whole = unfinished_.extract(chunk);
  lock.unlock();
  deflate(chunk, whole.mapped().bytes);
}

void ChunkPacker::deflate(int64_t chunk, std::span<const std::byte> bytes) const {
  thread_local const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)>
      compressor(libdeflate_alloc_compressor(kDeflateLevel), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  const size_t room = libdeflate_zlib_compress_bound(compressor.get(), bytes.size());
  thread_local std::vector<std::byte> deflated;
  deflated.resize(std::max(room, deflated.size()));
  const size_t size =
      libdeflate_zlib_compress(compressor.get(), bytes.data(), bytes.size(), deflated.data(), room);
  deliver_(chunk, std::span(deflated).first(size));
}

}  // namespace scpipe::output
