#include <cstdlib>

#include "io/zarr/chunks.hpp"

// Metadata in JSON, a NUL, and a chunk. What is accepted has sizes that fit together.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace scpipe;
  constexpr int64_t kLargestChunk = 1 << 16;
  constexpr int kDeepest = 64;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const size_t end = std::min(text.find('\0'), size);
  const auto json = nlohmann::json::parse(
      text.substr(0, end), [](int depth, auto, auto&) { return depth < kDeepest; }, false);
  const auto stored = std::as_bytes(std::span(text.substr(std::min(end + 1, size))));
  for (const auto read : {zarr::Metadata::of_version_2, zarr::Metadata::of_version_3}) {
    try {
      const zarr::Metadata array = read(json);
      for (const zarr::DataType::Field& field : array.type.fields) {
        if (field.offset + field.type.size > array.type.size) std::abort();
      }
      if (array.values_in_a_chunk() < 1 || array.file_at(array.shape).starts_with(".."))
        std::abort();
      const size_t bytes = array.values_in_a_chunk() * array.type.size;
      if (bytes > kLargestChunk || array.steps.size() > 2) continue;
      std::array<Buffer, 2> room;
      const auto chunk = zarr::decode(array.steps, stored, bytes, room);
      if (bytes > 0 && !chunk.empty() && chunk.size() != bytes) std::abort();
      const auto strings = zarr::split_strings(chunk, array.values_in_a_chunk());
      if (strings && std::ssize(*strings) != array.values_in_a_chunk()) std::abort();
    } catch (const tree::Failure&) {
      continue;
    } catch (const UnsupportedElement&) {
      continue;
    }
  }
  return 0;
}
