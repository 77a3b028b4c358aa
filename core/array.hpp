#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/dtype.hpp"

namespace scpipe {

// One byte for each row or gene; non-zero keeps it.
using Mask = std::vector<uint8_t>;

// Elements in one row: the product of all dimensions but the first.
int64_t row_size(const std::vector<int64_t>& shape);

// Numbers of any shape, in C order. No dimensions make a scalar.
struct Array {
  DType type = DType::f64;
  std::vector<int64_t> shape{0};
  std::vector<std::byte> bytes;

  // The threads fault a large one in, which takes longer than clearing it.
  static Array zeros(DType type, std::vector<int64_t> shape, int threads = 1);
  template <typename T>
  static Array of(const std::vector<T>& values, DType type = dtype_of<T>()) {
    Array array = zeros(type, {static_cast<int64_t>(values.size())});
    if (!values.empty()) std::memcpy(array.bytes.data(), values.data(), array.bytes.size());
    return array;
  }
  template <typename T>
  static Array scalar(T value) {
    Array array = zeros(dtype_of<T>(), {});
    std::memcpy(array.bytes.data(), &value, sizeof(T));
    return array;
  }

  size_t size() const { return bytes.size() / size_of(type); }
  int64_t rows() const { return shape.empty() ? 1 : shape[0]; }
  size_t row_size() const { return scpipe::row_size(shape); }

  static auto wired(auto& self) { return std::tie(self.type, self.shape, self.bytes); }
  // T must be the type that stores `type`.
  template <typename T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(bytes.data()), size()};
  }
  template <typename T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(bytes.data()), size()};
  }
  TypedSpan span() const { return {bytes.data(), size(), type}; }
  double number(size_t index) const;
  // Drops the other rows in place.
  void keep_rows(std::span<const uint8_t> keep);
  bool operator==(const Array&) const = default;
};

// Many strings in two allocations.
class Strings {
 public:
  Strings() = default;
  explicit Strings(const std::vector<std::string>& strings);
  // String i is characters[ends[i - 1], ends[i]).
  Strings(std::string characters, std::vector<uint64_t> ends);

  size_t size() const { return ends_.size(); }
  bool empty() const { return ends_.empty(); }
  std::string_view operator[](size_t index) const {
    const size_t begin = index == 0 ? 0 : ends_[index - 1];
    return {characters_.data() + begin, ends_[index] - begin};
  }
  void reserve(size_t strings, size_t characters);
  void push_back(std::string_view text);
  void append(const Strings& more);
  void keep_rows(std::span<const uint8_t> keep);
  std::vector<std::string> to_vector() const;
  const std::string& characters() const { return characters_; }
  const std::vector<uint64_t>& ends() const { return ends_; }
  bool operator==(const Strings&) const = default;

 private:
  std::string characters_;
  std::vector<uint64_t> ends_;
};

int64_t count_kept(std::span<const uint8_t> keep);
std::vector<int64_t> kept_positions(std::span<const uint8_t> keep);

}  // namespace scpipe
