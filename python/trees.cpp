#include "python/trees.hpp"

#include <array>
#include <bit>
#include <map>

namespace scpipe::python {
namespace {

using Kind = tree::ValueType::Kind;

constexpr std::array<std::pair<const char*, DType>, 11> kTypes{{{"bool", DType::boolean},
                                                                {"int8", DType::i8},
                                                                {"int16", DType::i16},
                                                                {"int32", DType::i32},
                                                                {"int64", DType::i64},
                                                                {"uint8", DType::u8},
                                                                {"uint16", DType::u16},
                                                                {"uint32", DType::u32},
                                                                {"uint64", DType::u64},
                                                                {"float32", DType::f32},
                                                                {"float64", DType::f64}}};

// Rows by columns, at any steps.
struct Strided {
  const std::byte* first = nullptr;
  DType type = DType::u8;
  int64_t columns = 1, row_step = 0, column_step = 0;
};

class StridedReader final : public tree::ArrayReader {
 public:
  explicit StridedReader(const Strided& array)
      : ArrayReader(array.type, array.columns), array_(array) {}

  void read(Range rows, Range columns, std::byte* values) override {
    const auto width = static_cast<int64_t>(size_of(type()));
    const int64_t row_bytes = columns.size() * width;
    const std::byte* from =
        array_.first + rows.begin * array_.row_step + columns.begin * array_.column_step;
    const bool has_whole_rows = columns.size() == 1 || array_.column_step == width;
    if (has_whole_rows && array_.row_step == row_bytes) {
      std::copy_n(from, rows.size() * row_bytes, values);
      return;
    }
    for (int64_t row = 0; row < rows.size(); ++row, from += array_.row_step) {
      if (has_whole_rows) values = std::copy_n(from, row_bytes, values);
      for (int64_t column = 0; column < columns.size() && !has_whole_rows; ++column)
        values = std::copy_n(from + column * array_.column_step, width, values);
    }
  }

 private:
  Strided array_;
};

struct StridedArray final : tree::OpenArray {
  std::unique_ptr<tree::ArrayReader> reader() const override {
    return std::make_unique<StridedReader>(array);
  }
  const void* address() const override {
    const auto width = static_cast<int64_t>(size_of(array.type));
    const bool is_packed = array.column_step == width && array.row_step == array.columns * width;
    return is_packed ? array.first : nullptr;
  }

  Strided array;
};

class BorrowedNode final : public tree::Node {
 public:
  BorrowedNode(std::filesystem::path name, std::string key) : path_(std::move(name)) {
    key_ = std::move(key);
  }

  void fill(const Json& description, const tree::NodePtr& root) {
    root_ = root;
    attributes_ = description.at("attrs");
    shape_ = description.value("shape", std::vector<int64_t>());
    const Json members = description.value("members", description.value("fields", Json::object()));
    for (const auto& [name, inner] : members.items()) {
      const auto node =
          std::make_shared<BorrowedNode>(path_, key_.empty() ? name : key_ + "/" + name);
      node->fill(inner, root);
      members_[names_.emplace_back(name)] = node;
    }
    if (description.contains("members")) return;
    tree::ValueType type{description.contains("fields") ? Kind::record : Kind::number};
    const auto* const first =
        std::bit_cast<const std::byte*>(description.value("address", uintptr_t{0}));
    if (description.contains("size")) {
      type.kind = Kind::text;
      take_text({reinterpret_cast<const char*>(first), description.at("size").get<size_t>()});
    } else if (description.contains("dtype")) {
      const std::string name = description.at("dtype");
      type.number =
          std::ranges::find_if(kTypes, [&](auto& known) { return name == known.first; })->second;
      const std::vector<int64_t> steps = description.at("strides");
      numbers_->array = {first, type.number, row_size(), steps.empty() ? 0 : steps.front(),
                         steps.empty() ? 0 : steps.back()};
    } else if (type.kind == Kind::number) {
      is_null_ = true;
      shape_ = {0};
    }
    type_ = std::make_shared<tree::ValueType>(type);
  }

  const std::filesystem::path& path() const override { return path_; }
  tree::Opener opener() const override {
    return [root = root_.lock()] { return root; };
  }
  std::vector<std::string> names() const override { return names_; }
  bool has(const std::string& name) const override { return members_.contains(name); }
  bool has_attribute(const char* name) const override { return attributes_.contains(name); }
  std::vector<std::string> texts(const char* name) const override {
    return values<std::string>(name, true);
  }
  std::vector<int64_t> integers(const char* name) const override {
    return values<int64_t>(name, false);
  }
  std::shared_ptr<const tree::OpenArray> open() const override { return numbers_; }

  Strings read_text(Range rows) const override {
    Strings part;
    for (int64_t i = rows.begin * row_size(); i < rows.end * row_size(); ++i)
      part.push_back(text_.substr(starts_[i], starts_[i + 1] - starts_[i] - 1));
    return part;
  }

 private:
  void take_text(std::string_view text) {
    text_ = text;
    for (size_t end = 0; (end = text.find('\0', starts_.back())) != text.npos;)
      starts_.push_back(end + 1);
    if (std::ssize(starts_) != rows() * row_size() + 1)
      refuse("has a NUL character in its text, which no file can hold; take it out");
  }

  template <typename T>
  std::vector<T> values(const char* name, bool are_texts) const {
    std::vector<T> all;
    for (const Json& value : attributes_.value(name, Json::array())) {
      if (value.is_string() == are_texts) all.push_back(value.get<T>());
    }
    return all;
  }

  tree::NodePtr member(const std::string& name) const override {
    return has(name) ? members_.at(name) : nullptr;
  }

  std::filesystem::path path_;
  std::weak_ptr<const tree::Node> root_;
  Json attributes_;
  std::vector<std::string> names_;
  std::map<std::string, tree::NodePtr> members_;
  std::shared_ptr<StridedArray> numbers_ = std::make_shared<StridedArray>();
  std::string_view text_;
  std::vector<size_t> starts_{0};
};

void lend(std::shared_ptr<const void> owner, const void* address, Json& to) {
  to["owner"] = std::bit_cast<uintptr_t>(new std::shared_ptr<const void>(std::move(owner)));
  to["address"] = std::bit_cast<uintptr_t>(address);
}

}  // namespace

tree::NodePtr borrowed_tree(const Json& description, const std::filesystem::path& name) {
  const auto root = std::make_shared<BorrowedNode>(name, "");
  root->fill(description, root);
  return root;
}

Json lent_tree(const tree::Node& node) {
  Json json{{"attrs", Json::object()}};
  for (const char* name : {"encoding-type", "_index", "column-order"}) {
    if (node.has_attribute(name)) json["attrs"][name] = node.texts(name);
  }
  for (const char* name : {"shape", "ordered"}) {
    if (node.has_attribute(name)) json["attrs"][name] = node.integers(name);
  }
  if (node.is_group() || node.is_records()) {
    Json& inner = json[node.is_group() ? "members" : "fields"] = Json::object();
    for (const std::string& name : node.names()) inner[name] = lent_tree(*node.at(name));
    return json;
  }
  if (node.is_null()) return json;
  json["shape"] = node.shape();
  if (node.is_number()) {
    const auto array = node.open();
    json["dtype"] =
        std::ranges::find(kTypes, node.type().number, &decltype(kTypes)::value_type::second)->first;
    lend(array, array->address(), json);
    return json;
  }
  const Strings strings = node.read_text(node.all_rows());
  const auto text = std::make_shared<std::string>();
  text->reserve(strings.characters().size() + strings.size());
  for (size_t i = 0; i < strings.size(); ++i) text->append(strings[i]).push_back('\0');
  json["size"] = text->size();
  lend(text, text->data(), json);
  return json;
}

}  // namespace scpipe::python
