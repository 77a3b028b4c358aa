#include "io/anndata/writer/node.hpp"

#include <algorithm>
#include <stdexcept>

namespace scpipe::output {
namespace {

template <typename From>
void convert(std::span<const From> values, DType type, std::byte* converted) {
  with_type(type, [&](auto zero) {
    using To = decltype(zero);
    std::transform(values.begin(), values.end(), reinterpret_cast<To*>(converted),
                   [](From value) { return static_cast<To>(value); });
  });
}

}  // namespace

std::vector<Attribute> encoded_as(const std::string& type) {
  const bool first_version = type == "anndata" || type == "raw" || type == "dict" ||
                             type == "null" || type == "csr_matrix" || type.starts_with("nullable");
  return {{"encoding-type", type},
          {"encoding-version", std::string(first_version ? "0.1.0" : "0.2.0")}};
}

int64_t row_size(const std::vector<int64_t>& shape) {
  int64_t elements = 1;
  for (size_t axis = 1; axis < shape.size(); ++axis) elements *= shape[axis];
  return elements;
}

std::span<const std::byte> stored_as(DType type, TypedSpan values, std::vector<std::byte>& room) {
  if (values.type == type) return {static_cast<const std::byte*>(values.data), values.bytes()};
  room.resize(values.size * size_of(type));
  if (values.type == DType::i32) {
    convert(values.as<int32_t>(), type, room.data());
  } else if (values.type == DType::i64) {
    convert(values.as<int64_t>(), type, room.data());
  } else {
    throw std::logic_error("values to be written don't have the declared type");
  }
  return room;
}

}  // namespace scpipe::output
