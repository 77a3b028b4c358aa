#pragma once

#include <nlohmann/json.hpp>

#include <optional>

#include "io/codecs/codecs.hpp"
#include "io/tree/node.hpp"

// What the JSON of zarr's versions 2 and 3 says of an array.
namespace scpipe::zarr {

struct DataType {
  enum class Form : uint8_t { number, half, utf8, utf32, bytes, record };
  struct Field;

  Form form = Form::number;
  DType number = DType::u8;
  size_t size = 0;  // as stored; 0 for utf8, whose strings each have their own
  bool is_big_endian = false;
  std::vector<Field> fields;
};

struct DataType::Field {
  std::string name;
  size_t offset = 0;
  DataType type;
};

// A step from bytes to bytes.
struct Step {
  std::string name;
  std::optional<codecs::Codec> codec;  // nothing for crc32c
};

struct Metadata {
  // Both throw UnsupportedElement for what can't be read, and tree::Failure for what is wrong.
  static Metadata of_version_2(const nlohmann::json& stored);
  static Metadata of_version_3(const nlohmann::json& stored);

  int64_t values_in_a_chunk() const;
  // The file of the shard at this place in their grid.
  std::string file_at(std::span<const int64_t> place) const;

  DataType type;
  std::vector<int64_t> shape, chunk_shape;
  std::vector<int64_t> shard_shape;  // of what a file holds; without shards, one chunk
  bool is_sharded = false, index_is_first = false, index_has_checksum = false;
  bool is_transposed = false;  // within a chunk, the first axis runs fastest
  std::vector<Step> steps;     // in the order of writing
  std::string key_prefix, key_separator = ".";
  double fill_value = 0;
};

}  // namespace scpipe::zarr
