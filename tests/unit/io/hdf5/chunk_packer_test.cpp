#include "io/hdf5/writer/chunk_packer.hpp"

#include <doctest/doctest.h>
#include <libdeflate.h>

#include <algorithm>

namespace scpipe::output {
namespace {

using Chunks = std::map<int64_t, std::vector<std::byte>>;

constexpr int64_t kTotal = 1050;
constexpr int64_t kChunk = 100;

std::vector<std::byte> content() {
  std::vector<std::byte> bytes(kTotal);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(1 + i % 251);
  return bytes;
}

// Feeds the content from its end, in pieces of this size.
Chunks packed(int64_t piece) {
  Chunks chunks;
  ChunkPacker packer(kTotal, kChunk, [&](int64_t chunk, std::span<const std::byte> deflated) {
    CHECK(chunks.emplace(chunk, std::vector(deflated.begin(), deflated.end())).second);
  });
  const std::vector<std::byte> bytes = content();
  for (int64_t end = kTotal; end > 0; end -= piece) {
    const int64_t begin = std::max<int64_t>(end - piece, 0);
    packer.add(begin, std::span(bytes).subspan(begin, end - begin));
  }
  return chunks;
}

TEST_CASE("chunks inflate to the content, and the last is padded with zeros") {
  std::vector<std::byte> inflated(11 * kChunk, std::byte{0xFF});
  libdeflate_decompressor* inflater = libdeflate_alloc_decompressor();
  for (const auto& [chunk, bytes] : packed(kTotal)) {
    const libdeflate_result result = libdeflate_zlib_decompress(
        inflater, bytes.data(), bytes.size(), &inflated.at(chunk * kChunk), kChunk, nullptr);
    CHECK(result == LIBDEFLATE_SUCCESS);
  }
  libdeflate_free_decompressor(inflater);
  std::vector<std::byte> expected = content();
  expected.resize(inflated.size());
  CHECK(inflated == expected);
}

TEST_CASE("chunks don't depend on how the bytes were cut") {
  for (const int64_t piece : {1, 33, 50, 100, 270}) CHECK(packed(piece) == packed(kTotal));
}

TEST_CASE("a chunk is whole rows, and no larger than the dataset") {
  CHECK(rows_per_chunk(DType::f32, {1'000'000, 50}) == 1310);
  CHECK(rows_per_chunk(DType::f32, {100, 50}) == 100);
  CHECK(rows_per_chunk(DType::f64, {10, 1'000'000}) == 1);
  CHECK(is_worth_deflating(DType::f32, {100, 50}));
  CHECK_FALSE(is_worth_deflating(DType::f32, {1'000'000, 0}));
  CHECK_FALSE(is_worth_deflating(DType::f32, {}));
}

}  // namespace
}  // namespace scpipe::output
