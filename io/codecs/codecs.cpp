#include "io/codecs/codecs.hpp"

#include <arrow/util/compression.h>
#include <blosc.h>
#include <boost/crc.hpp>
#include <libdeflate.h>

#include <memory>

namespace scpipe::codecs {
namespace {

using From = std::span<const std::byte>;
using To = std::span<std::byte>;

size_t inflate(Codec codec, From from, To to) {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  size_t size = 0;
  const auto result =
      (codec == Codec::zlib ? libdeflate_zlib_decompress : libdeflate_gzip_decompress)(
          inflater.get(), from.data(), from.size(), to.data(), to.size(), &size);
  return result == LIBDEFLATE_SUCCESS ? size : 0;
}

// As a stream, since the size of the result may be unknown.
size_t expand_zstd(From from, To to) {
  static const auto codec = arrow::util::Codec::Create(arrow::Compression::ZSTD).ValueOrDie();
  thread_local const auto stream = codec->MakeDecompressor().ValueOrDie();
  if (!stream->Reset().ok()) return 0;
  const size_t room = to.size();
  while (!from.empty() || !stream->IsFinished()) {
    const auto step =
        stream->Decompress(std::ssize(from), reinterpret_cast<const uint8_t*>(from.data()),
                           std::ssize(to), reinterpret_cast<uint8_t*>(to.data()));
    if (!step.ok() || step->bytes_read + step->bytes_written == 0) return 0;
    from = from.subspan(step->bytes_read);
    to = to.subspan(step->bytes_written);
  }
  return room - to.size();
}

size_t expand_lz4(From from, To to) {
  static const auto codec = arrow::util::Codec::Create(arrow::Compression::LZ4).ValueOrDie();
  if (from.size() > INT32_MAX || to.size() > INT32_MAX) return 0;
  return codec
      ->Decompress(std::ssize(from), reinterpret_cast<const uint8_t*>(from.data()), std::ssize(to),
                   reinterpret_cast<uint8_t*>(to.data()))
      .ValueOr(0);
}

size_t expand_blosc(From from, To to) {
  size_t size = 0;
  if (blosc_cbuffer_validate(from.data(), from.size(), &size) < 0 || size > to.size()) return 0;
  return std::max(blosc_decompress_ctx(from.data(), to.data(), size, 1), 0);
}

}  // namespace

size_t expand(Codec codec, From from, To to) {
  if (from.empty()) return 0;
  switch (codec) {
    case Codec::zstd:
      return expand_zstd(from, to);
    case Codec::lz4:
      return expand_lz4(from, to);
    case Codec::blosc:
      return expand_blosc(from, to);
    default:
      return inflate(codec, from, to);
  }
}

uint32_t crc32c(From bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, UINT32_MAX, UINT32_MAX, true, true> sum;
  sum.process_bytes(bytes.data(), bytes.size());
  return sum.checksum();
}

}  // namespace scpipe::codecs
