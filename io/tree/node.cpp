#include "io/tree/node.hpp"

#include <cmath>

namespace scpipe::tree {

TypedSpan ArrayReader::numbers(Range rows) {
  const size_t count = rows.size() * columns_;
  read(rows, {0, columns_}, numbers_.room_for(count * size_of(type_)));
  return {numbers_.data(), count, type_};
}

void ArrayReader::integers(Range rows, std::vector<int64_t>& integers) {
  const TypedSpan stored = numbers(rows);
  integers.resize(stored.size);
  to_integers(stored, integers.data());
}

NodePtr Node::find(const std::string& path) const {
  const size_t slash = is_records() ? path.npos : path.find('/');
  NodePtr first = member(path.substr(0, slash));
  return first && slash != path.npos ? first->find(path.substr(slash + 1)) : first;
}

NodePtr Node::at(const std::string& path) const {
  NodePtr node = find(path);
  if (!node) refuse(fmt::format("has no '{}'; the file is incomplete, so write it anew", path));
  return node;
}

std::string Node::text(const char* attribute) const {
  const std::vector<std::string> all = texts(attribute);
  return all.empty() ? std::string() : all.front();
}

const ValueType& Node::type() const {
  if (is_group()) throw UnsupportedElement(key_ + " is a group where an array belongs");
  return *type_;
}

Array Node::read_numbers(Range rows) const {
  if (!is_number()) throw UnsupportedElement(key() + " doesn't hold numbers");
  check_claim();
  std::vector<int64_t> shape = shape_;
  if (!shape.empty()) shape[0] = rows.size();
  Array array = Array::zeros(type().number, std::move(shape));
  if (array.bytes.empty()) return array;
  open()->reader()->read(rows, {0, row_size()}, array.bytes.data());
  if (array.type == DType::boolean) {
    for (uint8_t& value : array.as<uint8_t>()) value = value != 0 ? 1 : 0;
  }
  return array;
}

void Node::refuse(std::string_view fault) const {
  if (key_.empty()) throw UserError("{} {}", path().string(), fault);
  throw UserError("{}: {} {}", path().string(), key_, fault);
}

void Node::damaged(std::string_view fault) const {
  report_damage(path(), fmt::format("{} {}", key_.empty() ? "its root" : key_, fault));
}

void to_integers(TypedSpan numbers, int64_t* integers) {
  with_type(numbers.type, [&](auto zero) {
    for (const auto number : numbers.as<decltype(zero)>()) {
      bool whole = true;
      if constexpr (std::is_floating_point_v<decltype(zero)>) {
        whole = std::abs(number) < 1e18 && number == std::trunc(number);
      }
      *integers++ = whole ? static_cast<int64_t>(number) : -1;
    }
  });
}

void report_damage(const std::filesystem::path& path, std::string_view fault) {
  throw UserError("{} is damaged: {}; copy or download it again, or write it anew", path.string(),
                  fault);
}

}  // namespace scpipe::tree
