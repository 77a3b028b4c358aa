#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// The compressions that HDF5 and zarr chunks share.
namespace scpipe::codecs {

enum class Codec : uint8_t { zlib, gzip, zstd, lz4, blosc };

// Returns the size of the result, or 0 if `from` is damaged or `to` too small. lz4 is a bare block.
size_t expand(Codec codec, std::span<const std::byte> from, std::span<std::byte> to);

uint32_t crc32c(std::span<const std::byte> bytes);

}  // namespace scpipe::codecs
