#include "io/zarr/store.hpp"

#include <arrow/util/float16.h>

#include <algorithm>
#include <cstring>

#include "core/lists.hpp"
#include "core/log.hpp"
#include "io/files/encoding.hpp"
#include "io/files/text_stream.hpp"
#include "io/zarr/chunks.hpp"

namespace scpipe::zarr {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// Reads one field of the values; for a plain array, that is all of each.
class NumberReader final : public tree::ArrayReader {
 public:
  NumberReader(std::shared_ptr<const StoredArray> array, const DataType::Field& field)
      : ArrayReader(field.type.number, row_size(array->metadata.shape)),
        field_(field),
        stored_size_(array->metadata.type.size),
        fill_(array->metadata.fill_value),
        chunks_(std::move(array)) {}

  void read(Range rows, Range columns, std::byte* values) override {
    const size_t width = size_of(type());
    const bool is_as_stored = width == stored_size_ && !field_.type.is_big_endian &&
                              field_.type.form == DataType::Form::number;
    chunks_.for_each_run(rows, columns, [&](const ChunkReader::Run& run) {
      std::byte* to = values + run.in_result * width;
      if (chunks_.chunk().empty()) return fill(to, run.count);
      const std::byte* from = &chunks_.chunk()[run.in_chunk * stored_size_ + field_.offset];
      if (is_as_stored && run.stride == 1) return void(std::memcpy(to, from, run.count * width));
      for (int64_t i = 0; i < run.count; ++i)
        convert(from + i * run.stride * stored_size_, to + i * width);
    });
  }

 private:
  void fill(std::byte* to, int64_t count) const {
    with_type(type(), [&](auto zero) {
      using Value = decltype(zero);
      const bool fits = fill_ > static_cast<double>(std::numeric_limits<Value>::lowest()) - 1 &&
                        fill_ < static_cast<double>(std::numeric_limits<Value>::max()) + 1;
      const bool is_special = std::is_floating_point_v<Value> && !std::isfinite(fill_);
      std::fill_n(reinterpret_cast<Value*>(to), count,
                  fits || is_special ? static_cast<Value>(fill_) : zero);
    });
  }

  void convert(const std::byte* from, std::byte* to) const {
    std::memcpy(to, from, field_.type.size);
    if (field_.type.is_big_endian) std::reverse(to, to + field_.type.size);
    if (field_.type.form != DataType::Form::half) return;
    const float value = arrow::util::Float16::FromBytes(reinterpret_cast<uint8_t*>(to)).ToFloat();
    std::memcpy(to, &value, sizeof(value));
  }

  DataType::Field field_;
  size_t stored_size_;
  double fill_;
  ChunkReader chunks_;
};

struct OpenField final : tree::OpenArray {
  std::unique_ptr<tree::ArrayReader> reader() const override {
    return std::make_unique<NumberReader>(array, field);
  }

  std::shared_ptr<const StoredArray> array;
  DataType::Field field;
};

class StoreNode final : public tree::Node {
 public:
  StoreNode(fs::path store, std::string key, bool empty_chunks)
      : store_(std::move(store)), empty_chunks_(empty_chunks) {
    key_ = std::move(key);
    const bool is_third = is_file(folder() / "zarr.json");
    const json own = read_json(is_third ? "zarr.json" : ".zarray");
    attributes_ = std::make_shared<json>(is_third ? own.value("attributes", json::object())
                                                  : read_json(".zattrs"));
    if (is_third ? own.value("node_type", json()) != "array" : !is_file(folder() / ".zarray"))
      return;
    try {
      array_ = std::make_shared<StoredArray>(StoredArray{
          store_, key_, is_third ? Metadata::of_version_3(own) : Metadata::of_version_2(own)});
    } catch (const tree::Failure& failure) {
      damaged(failure.what());
    } catch (const UnsupportedElement& fault) {
      throw UnsupportedElement(key_ + " " + fault.what());
    }
    shape_ = array_->metadata.shape;
    chunk_shape_ = array_->metadata.chunk_shape;
    show({.type = array_->metadata.type});
  }

  const fs::path& path() const override { return store_; }
  int64_t file_bytes() const override { return 1; }
  tree::Opener opener() const override {
    return [store = store_, empty = empty_chunks_] { return open_store(store, empty); };
  }

  std::vector<std::string> names() const override {
    if (!is_group()) return mapped(field_.type.fields, &DataType::Field::name);
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(folder(), error), end; !error && entry != end;
         entry.increment(error)) {
      if (is_node(entry->path())) names.push_back(entry->path().filename());
    }
    if (error) refuse(fmt::format("can't be listed: {}; check its permissions", error.message()));
    std::ranges::sort(names);
    return names;
  }

  bool has(const std::string& name) const override {
    if (!is_group()) return contains(names(), name);
    return !name.empty() && name != "." && name != ".." && !contains(name, '/') &&
           is_node(folder() / name);
  }

  bool has_attribute(const char* name) const override { return attributes_->contains(name); }

  std::vector<std::string> texts(const char* name) const override {
    std::vector<std::string> all;
    if (!has_attribute(name)) return all;
    for (const json& value : attributes_->at(name)) {
      if (value.is_string()) all.push_back(value);
    }
    return all;
  }

  std::vector<int64_t> integers(const char* name) const override {
    std::vector<int64_t> all;
    if (!has_attribute(name)) return all;
    for (const json& value : attributes_->at(name)) {
      if (value.is_boolean()) all.push_back(value == true ? 1 : 0);
      if (value.is_number_integer()) all.push_back(value);
    }
    return all;
  }

  std::string compression() const override {
    for (const Step& step : array_->metadata.steps) {
      if (step.codec) return step.name;
    }
    return {};
  }

  // The last chunk of a large array shows that its shape is real.
  void check_claim() const override {
    constexpr int64_t kHarmless = 1 << 28, kMostEmptyBytes = int64_t{1} << 32;
    const Metadata& array = array_->metadata;
    const int64_t bytes =
        rows() * row_size() * static_cast<int64_t>(std::max<size_t>(array.type.size, 8));
    if (bytes <= (array_->needs_every_file || !is_number() ? kHarmless : kMostEmptyBytes)) return;
    std::vector<int64_t> last(shape_.size());
    for (size_t axis = 0; axis < shape_.size(); ++axis)
      last[axis] = (shape_[axis] - 1) / array.shard_shape[axis];
    if (is_file(store_ / array_->key / array.file_at(last))) return;
    damaged(fmt::format("claims {} of data, but lacks its last chunk",
                        as_size(static_cast<double>(bytes))));
  }

  std::shared_ptr<const tree::OpenArray> open() const override {
    auto opened = std::make_shared<OpenField>();
    opened->array = array_;
    opened->field = field_;
    return opened;
  }

  Strings read_text(Range rows) const override {
    if (!type().is_text()) throw UnsupportedElement(key() + " doesn't hold text");
    check_claim();
    ChunkReader chunks(array_);
    Strings strings;
    // Chunks side by side give their runs out of order.
    constexpr int64_t kStep = 1 << 16;
    for (int64_t first = rows.begin; first < rows.end; first += kStep) {
      const Range slice{first, std::min(rows.end, first + kStep)};
      std::vector<std::string> part(slice.size() * row_size());
      chunks.for_each_run(slice, {0, row_size()}, [&](const ChunkReader::Run& run) {
        for (int64_t i = 0; i < run.count && !chunks.chunk().empty(); ++i) {
          part[run.in_result + i] = text_at(chunks, run.in_chunk + i * run.stride);
        }
      });
      for (const std::string& text : part) strings.push_back(text);
    }
    return strings;
  }

 private:
  fs::path folder() const { return store_ / key_; }

  // An empty object if there is no such file.
  json read_json(const char* name) const {
    constexpr int64_t kLargest = 64 << 20;
    constexpr int kDeepest = 64;
    if (!is_file(folder() / name)) return json::object();
    const auto is_shallow = [](int depth, json::parse_event_t, json&) { return depth < kDeepest; };
    json parsed =
        json::parse(whole_text(folder() / name, kLargest).value_or(""), is_shallow, false);
    if (!parsed.is_object())
      damaged(fmt::format("has a {} that is no JSON object, or is too large", name));
    return parsed;
  }

  void show(DataType::Field field) {
    using Kind = tree::ValueType::Kind;
    const DataType::Form form = field.type.form;
    const Kind kind =
        form == DataType::Form::number || form == DataType::Form::half ? Kind::number : Kind::text;
    type_ = std::make_shared<tree::ValueType>(
        tree::ValueType{form == DataType::Form::record ? Kind::record : kind, field.type.number});
    field_ = std::move(field);
  }

  std::string text_at(const ChunkReader& chunks, int64_t place) const {
    if (field_.type.form == DataType::Form::utf8) return std::string(chunks.strings()[place]);
    const std::string_view stored(reinterpret_cast<const char*>(chunks.chunk().data()) +
                                      place * array_->metadata.type.size + field_.offset,
                                  field_.type.size);
    std::string text = field_.type.form == DataType::Form::bytes
                           ? std::string(stored)
                           : from_utf32(stored, field_.type.is_big_endian);
    text.resize(text.find_last_not_of('\0') + 1);
    return text;
  }

  // Whether a member can't well have a chunk of zeros, or would be wrong without a word if it
  // lost one. A column may be all zeros, and so may the few values of a tiny matrix.
  bool needs_every_file(const std::string& name, const StoreNode& child) const {
    constexpr int64_t kTiny = 64;
    const std::string index = text("_index");
    if (name == index || (is_index_ && name == "values")) return child.type().is_text();
    if (name == "categories") return child.rows() > 1;
    if (name == "codes" && child.array_->metadata.shard_shape >= child.shape())
      return child.rows() > kTiny && at("categories")->rows() > 1;
    if (name == "X") return true;
    if (key_ == "layers" || key_ == "obsm") return child.chunk_shape() != child.shape();
    if (!text("encoding-type").ends_with("_matrix")) return false;
    const std::vector<int64_t> shape = integers("shape");
    if (name == "indptr") return at("data")->rows() > 0;
    const bool is_of_counts = !key_.starts_with("obsp/") && !key_.starts_with("uns/");
    if (name == "data") return child.rows() > (is_of_counts ? 0 : kTiny);
    return child.rows() > kTiny && !contains(shape, 1);
  }

  tree::NodePtr member(const std::string& name) const override {
    if (!has(name)) return nullptr;
    const std::string key = key_.empty() ? name : key_ + "/" + name;
    if (is_group()) {
      const auto child = std::make_shared<StoreNode>(store_, key, empty_chunks_);
      child->is_index_ = name == text("_index");
      if (child->array_)
        child->array_->needs_every_file = !empty_chunks_ && needs_every_file(name, *child);
      return child;
    }
    const auto field = std::make_shared<StoreNode>(*this);
    field->key_ = key;
    field->attributes_ = std::make_shared<json>(json::object());
    field->show(*std::ranges::find(field_.type.fields, name, &DataType::Field::name));
    return field;
  }

  fs::path store_;
  bool empty_chunks_;
  bool is_index_ = false;
  std::shared_ptr<const json> attributes_;
  std::shared_ptr<StoredArray> array_;
  DataType::Field field_;
};

}  // namespace

bool is_node(const fs::path& folder) {
  return is_file(folder / "zarr.json") || is_file(folder / ".zgroup") ||
         is_file(folder / ".zarray");
}

tree::NodePtr open_store(const fs::path& folder, bool empty_chunks) {
  return std::make_shared<StoreNode>(folder, "", empty_chunks);
}

std::vector<fs::path> metadata_files(const fs::path& folder) {
  std::vector<fs::path> files{folder};
  for (const char* array :
       {"X", "X/data", "X/indices", "X/indptr", "obs/_index", "obs/_index/values"}) {
    for (const char* chunk : {"0", "0.0", "c/0", "c/0/0"}) {
      if (is_file(folder / array / chunk)) files.push_back(folder / array / chunk);
    }
  }
  return files;
}

}  // namespace scpipe::zarr
