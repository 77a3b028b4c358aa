#include "io/zarr/writer/array_writer.hpp"

#include <fcntl.h>
#include <libdeflate.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "core/error.hpp"
#include "core/file.hpp"

namespace scpipe::zarr {
namespace {

using nlohmann::json;

constexpr int64_t kWrittenChunkBytes = 4 << 20, kUsualStringBytes = 32;
constexpr int kGzipLevel = 1;

void append_word(Bytes& bytes, size_t number) {
  for (int shift = 0; shift < 32; shift += 8)
    bytes.push_back(static_cast<std::byte>(number >> shift));
}

Bytes gzipped(std::span<const std::byte> bytes) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(kGzipLevel), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  Bytes packed(libdeflate_gzip_compress_bound(compressor.get(), bytes.size()));
  packed.resize(libdeflate_gzip_compress(compressor.get(), bytes.data(), bytes.size(),
                                         packed.data(), packed.size()));
  return packed;
}

json zero_of(const json& type) {
  if (type == "bool") return false;
  if (type.is_string()) return type == "string" ? json("") : json(0);
  if (type.at("name") != "struct") return "";
  json fields = json::object();
  for (const json& field : type.at("configuration").at("fields"))
    fields[field.at("name")] = zero_of(field.at("data_type"));
  return fields;
}

}  // namespace

void Destination::write(const std::filesystem::path& name, std::span<const std::byte> bytes) const {
  const std::filesystem::path path = folder / name;
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) fail_to_write(shown, error.value());
  if (!std::ofstream(path)) fail_to_write(shown, errno);
  File file = File::open_to_write(path, shown);
  file.write(0, bytes);
  // The disk then works beside the run, and not after it.
  if (sync) sync_file_range(file.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
  file.close();
}

void Destination::write_metadata(const output::NewNode& node, json metadata) const {
  metadata["zarr_format"] = 3;
  json& attributes = metadata["attributes"] = json::object();
  for (const output::Attribute& attribute : node.attributes) {
    std::visit([&](const auto& value) { attributes[attribute.name] = value; }, attribute.value);
  }
  const std::string text = metadata.dump(1);
  write(std::filesystem::path(node.path).relative_path() / "zarr.json",
        std::as_bytes(std::span(text)));
}

json type_named(DType type) {
  if (type == DType::boolean) return "bool";
  const bool is_signed =
      with_type(type, [](auto zero) { return std::is_signed_v<decltype(zero)>; });
  return fmt::format("{}{}", is_float(type) ? "float" : (is_signed ? "int" : "uint"),
                     8 * size_of(type));
}

ArrayWriter::ArrayWriter(Destination to, output::NewNode node, std::vector<int64_t> shape,
                         json type, size_t width)
    : to_(std::move(to)),
      node_{std::move(node.path), std::move(node.attributes)},
      shape_(std::move(shape)),
      chunk_shape_(shape_),
      type_(std::move(type)),
      width_(width) {
  if (shape_.empty()) return;
  for (int64_t& length : chunk_shape_) length = std::max<int64_t>(length, 1);
  const int64_t row_bytes =
      row_size(chunk_shape_) * (width > 0 ? static_cast<int64_t>(width) : kUsualStringBytes);
  // Of equal size, since the last is stored in full too.
  const int64_t chunks =
      divide_up(chunk_shape_[0], std::max<int64_t>(kWrittenChunkBytes / row_bytes, 1));
  chunk_shape_[0] = divide_up(chunk_shape_[0], chunks);
  values_ = shape_[0] * row_size(shape_);
  chunk_values_ = chunk_shape_[0] * row_size(chunk_shape_);
}

void ArrayWriter::write_metadata() const {
  const auto named = [](const char* name, json settings) {
    return json{{"name", name}, {"configuration", std::move(settings)}};
  };
  json codecs = json::array(
      {width_ > 0 ? named("bytes", {{"endian", "little"}}) : named("vlen-utf8", json::object())});
  if (to_.gzip) codecs.push_back(named("gzip", {{"level", kGzipLevel}}));
  to_.write_metadata(node_, {{"node_type", "array"},
                             {"shape", shape_},
                             {"data_type", type_},
                             {"fill_value", zero_of(type_)},
                             {"chunk_grid", named("regular", {{"chunk_shape", chunk_shape_}})},
                             {"chunk_key_encoding", named("default", {{"separator", "/"}})},
                             {"codecs", codecs}});
}

int64_t ArrayWriter::values_in(int64_t chunk) const {
  return std::min(chunk_values_, values_ - chunk * chunk_values_);
}

void ArrayWriter::add(int64_t first_row, std::span<const std::byte> values) {
  for (int64_t first = first_row * row_size(shape_); !values.empty();) {
    const int64_t count =
        std::min<int64_t>(chunk_values_ - first % chunk_values_, std::ssize(values) / width_);
    const auto part = values.first(count * width_);
    if (count == values_in(first / chunk_values_)) {
      write_chunk(first / chunk_values_, part);
    } else {
      add({first, count, {part.begin(), part.end()}});
    }
    first += count;
    values = values.subspan(part.size());
  }
}

void ArrayWriter::add(int64_t first_row, const Strings& strings, Range which) {
  for (int64_t first = first_row * row_size(shape_); !which.empty();) {
    Piece piece{first, std::min(chunk_values_ - first % chunk_values_, which.size())};
    for (int64_t i = 0; i < piece.count; ++i) {
      const auto text = std::as_bytes(std::span(strings[which.begin++]));
      append_word(piece.bytes, text.size());
      piece.bytes.insert(piece.bytes.end(), text.begin(), text.end());
    }
    first += piece.count;
    add(std::move(piece));
  }
}

void ArrayWriter::add(Piece piece) {
  const int64_t chunk = piece.first / chunk_values_;
  std::unique_lock lock(mutex_);
  std::vector<Piece>& held = unfinished_[chunk];
  held.push_back(std::move(piece));
  int64_t count = 0;
  size_t bytes = 0;
  for (const Piece& one : held) {
    count += one.count;
    bytes += one.bytes.size();
  }
  if (count < values_in(chunk)) return;
  std::vector<Piece> pieces = std::move(unfinished_.extract(chunk).mapped());
  lock.unlock();
  std::ranges::sort(pieces, {}, &Piece::first);
  Bytes values;
  values.reserve(bytes);
  for (const Piece& one : pieces) values.insert(values.end(), one.bytes.begin(), one.bytes.end());
  write_chunk(chunk, values);
}

std::vector<ArrayWriter::Piece> ArrayWriter::take_unfinished() {
  std::vector<Piece> all;
  for (auto& [chunk, pieces] : std::exchange(unfinished_, {}))
    std::ranges::move(pieces, std::back_inserter(all));
  return all;
}

void ArrayWriter::write_chunk(int64_t chunk, std::span<const std::byte> values) const {
  Bytes whole;
  const int64_t lacking = chunk_values_ - values_in(chunk);
  if (width_ == 0 || lacking > 0) {
    if (width_ == 0) append_word(whole, chunk_values_);
    whole.insert(whole.end(), values.begin(), values.end());
    whole.resize(whole.size() + lacking * (width_ > 0 ? width_ : sizeof(uint32_t)));
    values = whole;
  }
  if (to_.gzip) values = whole = gzipped(values);
  std::filesystem::path name = std::filesystem::path(node_.path) / "c";
  for (size_t axis = 0; axis < shape_.size(); ++axis) name /= std::to_string(axis == 0 ? chunk : 0);
  to_.write(name, values);
}

}  // namespace scpipe::zarr
