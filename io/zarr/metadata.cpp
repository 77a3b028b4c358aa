#include "io/zarr/metadata.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <numeric>

#include "core/lists.hpp"

namespace scpipe::zarr {
namespace {

using nlohmann::json;
using Form = DataType::Form;

constexpr size_t kMostAxes = 8, kLargestValue = 1 << 24;
constexpr double kLargestChunkBytes = 2e9, kMostChunksInAShard = 1 << 22;

[[noreturn]] void unknown(std::string_view what, const std::string& name) {
  throw UnsupportedElement(fmt::format(
      "has the {} '{}', which scpipe doesn't read; save the store again with anndata's defaults",
      what, name));
}

// The library would cut a fraction, or a number that is too large, to fit.
int64_t whole_number(const json& value) {
  if (!value.is_number_integer()) throw tree::Failure("has a size that is no whole number");
  return value;
}

std::vector<int64_t> sizes_of(const json& list) {
  return mapped(list.get_ref<const json::array_t&>(), whole_number);
}

// From numpy's letter and size, such as f4.
DataType plain_type(char letter, size_t size, const std::string& name) {
  static const std::map<std::pair<char, size_t>, DType> numbers{
      {{'b', 1}, DType::boolean}, {{'i', 1}, DType::i8},  {{'i', 2}, DType::i16},
      {{'i', 4}, DType::i32},     {{'i', 8}, DType::i64}, {{'u', 1}, DType::u8},
      {{'u', 2}, DType::u16},     {{'u', 4}, DType::u32}, {{'u', 8}, DType::u64},
      {{'f', 4}, DType::f32},     {{'f', 8}, DType::f64}};
  if (size > kLargestValue) unknown("type", name);
  if (letter == 'O') return {Form::utf8};
  if (letter == 'U') return {.form = Form::utf32, .size = 4 * size};
  if (letter == 'S') return {.form = Form::bytes, .size = size};
  if (letter == 'f' && size == 2) return {Form::half, DType::f32, size};
  const auto found = numbers.find({letter, size});
  if (found == numbers.end()) unknown("type", name);
  return {Form::number, found->second, size};
}

void add_field(DataType& record, const std::string& name, DataType type) {
  if (type.form == Form::utf8 || record.size > kLargestValue) unknown("field", name);
  const size_t offset = std::exchange(record.size, record.size + type.size);
  record.fields.push_back({name, offset, std::move(type)});
}

DataType type_of_version_2(const json& type, bool is_field = false) {
  if (type.is_array() && !is_field) {
    DataType record{Form::record};
    for (const json& field : type) {
      if (field.size() != 2) unknown("field", field.at(0));
      add_field(record, field.at(0), type_of_version_2(field.at(1), true));
    }
    return record;
  }
  const std::string name = type.is_string() ? type.get<std::string>() : "records of records";
  if (name.size() < 2) unknown("type", name);
  DataType plain = plain_type(name[1], std::strtoul(&name[2], nullptr, 10), name);
  plain.is_big_endian = name[0] == '>';
  return plain;
}

DataType type_of_version_3(const json& type, bool is_field = false) {
  const std::string name = type.is_string() ? type : type.at("name");
  if (name == "bool") return plain_type('b', 1, name);
  if (name == "string") return {Form::utf8};
  if (name == "fixed_length_utf32" || name == "null_terminated_bytes") {
    const size_t bytes = whole_number(type.at("configuration").at("length_bytes"));
    return name[0] == 'f' ? plain_type('U', bytes / 4, name) : plain_type('S', bytes, name);
  }
  if ((name == "struct" || name == "structured") && !is_field) {
    DataType record{Form::record};
    for (const json& field : type.at("configuration").at("fields")) {
      add_field(record, field.is_array() ? field.at(0) : field.at("name"),
                type_of_version_3(field.is_array() ? field.at(1) : field.at("data_type"), true));
    }
    return record;
  }
  for (const std::string_view stem : {"int", "uint", "float"}) {
    if (name.starts_with(stem))
      return plain_type(stem[0], std::strtoul(&name[stem.size()], nullptr, 10) / 8, name);
  }
  unknown("type", name);
}

Step step_named(std::string name) {
  using codecs::Codec;
  static const std::map<std::string, std::optional<Codec>> known{
      {"zlib", Codec::zlib}, {"gzip", Codec::gzip},   {"zstd", Codec::zstd},
      {"lz4", Codec::lz4},   {"blosc", Codec::blosc}, {"crc32c", std::nullopt}};
  if (name.starts_with("numcodecs.")) name.erase(0, name.find('.') + 1);
  if (!known.contains(name)) unknown("codec", name);
  return {name, known.at(name)};
}

double fill_of(const json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value == "NaN") return NAN;
  if (value == "Infinity" || value == "-Infinity")
    return value == "Infinity" ? INFINITY : -INFINITY;
  return value.is_number() ? value.get<double>() : 0;
}

void read_codecs(const json& list, Metadata& array) {
  for (const json& codec : list) {
    const std::string name = codec.is_string() ? codec : codec.at("name");
    const json settings =
        codec.is_string() ? json::object() : codec.value("configuration", json::object());
    if (name == "sharding_indexed" && !array.is_sharded && list.size() == 1) {
      array.is_sharded = true;
      array.chunk_shape = sizes_of(settings.at("chunk_shape"));
      array.index_is_first = settings.value("index_location", "end") == "start";
      for (const json& step : settings.at("index_codecs")) {
        if (step.at("name") != "bytes" && step.at("name") != "crc32c")
          unknown("index codec", step.at("name"));
        array.index_has_checksum = step.at("name") == "crc32c";
      }
      read_codecs(settings.at("codecs"), array);
    } else if (name == "bytes") {
      array.type.is_big_endian = settings.value("endian", "little") == "big";
      for (DataType::Field& field : array.type.fields)
        field.type.is_big_endian = array.type.is_big_endian;
    } else if (name == "transpose") {
      const auto order = sizes_of(settings.at("order"));
      if (std::ranges::is_sorted(order)) continue;
      if (!std::ranges::is_sorted(order, std::greater())) unknown("codec", name);
      array.is_transposed = !array.is_transposed;
    } else if (name != "vlen-utf8") {
      array.steps.push_back(step_named(name));
    }
  }
}

// So that no product of sizes overflows, and a chunk can be held.
void check(const Metadata& array) {
  const size_t axes = array.shape.size();
  if (axes > kMostAxes || array.chunk_shape.size() != axes || array.shard_shape.size() != axes) {
    throw tree::Failure("has chunks that don't fit its shape");
  }
  if (array.key_separator != "." && array.key_separator != "/")
    unknown("separator", array.key_separator);
  const auto width = static_cast<double>(std::max<size_t>(array.type.size, 4));
  double bytes = width, chunk_bytes = width, chunks = 1;
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t chunk = array.chunk_shape[axis], shard = array.shard_shape[axis];
    if (array.shape[axis] < 0 || chunk < 1 || shard < chunk || shard % chunk != 0) {
      throw tree::Failure("has chunks that don't fit its shape");
    }
    bytes *= std::max(static_cast<double>(array.shape[axis]), 1.0);
    chunk_bytes *= static_cast<double>(chunk);
    const int64_t along = shard / chunk;
    chunks *= static_cast<double>(along);
  }
  if (bytes > 1e17) throw tree::Failure("claims more data than any store can hold");
  if (chunk_bytes > kLargestChunkBytes || chunks > kMostChunksInAShard) {
    throw UnsupportedElement("has chunks or shards that are too large; save it with smaller ones");
  }
}

template <typename Read>
Metadata read_checked(const Read& read) {
  try {
    Metadata array = read();
    for (size_t axis = 0; axis < std::min(array.shape.size(), array.chunk_shape.size()); ++axis) {
      if (array.shape[axis] != 0 || array.chunk_shape[axis] != 0 || array.is_sharded) continue;
      array.chunk_shape[axis] = array.shard_shape[axis] = 1;
    }
    check(array);
    return array;
  } catch (const json::exception& fault) {
    throw tree::Failure(fmt::format("has metadata that is incomplete or wrong ({})", fault.what()));
  }
}

}  // namespace

Metadata Metadata::of_version_2(const json& stored) {
  return read_checked([&] {
    Metadata array{.type = type_of_version_2(stored.at("dtype")),
                   .shape = sizes_of(stored.at("shape")),
                   .chunk_shape = sizes_of(stored.at("chunks")),
                   .is_transposed = stored.value("order", "C") == "F",
                   .key_separator = stored.value("dimension_separator", "."),
                   .fill_value = fill_of(stored.value("fill_value", json()))};
    array.shard_shape = array.chunk_shape;
    bool has_text_codec = false;
    for (const json& filter : stored.value("filters", json())) {
      has_text_codec |= filter.at("id") == "vlen-utf8";
      if (filter.at("id") != "vlen-utf8") array.steps.push_back(step_named(filter.at("id")));
    }
    if (has_text_codec != (array.type.form == Form::utf8)) unknown("type", "object");
    if (const json codec = stored.value("compressor", json()); !codec.is_null())
      array.steps.push_back(step_named(codec.at("id")));
    return array;
  });
}

Metadata Metadata::of_version_3(const json& stored) {
  return read_checked([&] {
    const json& grid = stored.at("chunk_grid");
    if (grid.at("name") != "regular") unknown("chunk grid", grid.at("name"));
    const json& keys = stored.at("chunk_key_encoding");
    const bool is_default = keys.at("name") == "default";
    Metadata array{
        .type = type_of_version_3(stored.at("data_type")),
        .shape = sizes_of(stored.at("shape")),
        .chunk_shape = sizes_of(grid.at("configuration").at("chunk_shape")),
        .key_prefix = is_default ? "c" : "",
        .key_separator =
            keys.value("configuration", json::object()).value("separator", is_default ? "/" : "."),
        .fill_value = fill_of(stored.value("fill_value", json()))};
    array.shard_shape = array.chunk_shape;
    if (!stored.value("storage_transformers", json()).empty()) unknown("storage", "transformed");
    read_codecs(stored.at("codecs"), array);
    return array;
  });
}

int64_t Metadata::values_in_a_chunk() const {
  return std::accumulate(chunk_shape.begin(), chunk_shape.end(), int64_t{1}, std::multiplies());
}

std::string Metadata::file_at(std::span<const int64_t> place) const {
  if (place.empty()) return key_prefix.empty() ? "0" : key_prefix;
  return fmt::format("{}{}{}", key_prefix, key_prefix.empty() ? "" : key_separator,
                     fmt::join(place, key_separator));
}

}  // namespace scpipe::zarr
