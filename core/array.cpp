#include "core/array.hpp"

#include <algorithm>

#include "core/huge_pages.hpp"

namespace scpipe {

Array Array::zeros(DType type, std::vector<int64_t> shape, int threads) {
  Array array{type, std::move(shape), {}};
  const size_t bytes = array.rows() * array.row_size() * size_of(type);
  array.bytes.reserve(bytes);
  if (threads > 1) fault_in(array.bytes.data(), bytes, threads);
  array.bytes.resize(bytes);
  return array;
}

int64_t row_size(const std::vector<int64_t>& shape) {
  int64_t elements = 1;
  for (size_t axis = 1; axis < shape.size(); ++axis) elements *= shape[axis];
  return elements;
}

double Array::number(size_t index) const {
  return with_type(type,
                   [&](auto zero) { return static_cast<double>(as<decltype(zero)>()[index]); });
}

void Array::keep_rows(std::span<const uint8_t> keep) {
  const size_t width = row_size() * size_of(type);
  size_t kept = 0;
  for (size_t begin = 0; begin < keep.size();) {
    const size_t end = std::find(keep.data() + begin, keep.data() + keep.size(), 0) - keep.data();
    if (kept != begin && width > 0) {
      std::memmove(&bytes[kept * width], &bytes[begin * width], (end - begin) * width);
    }
    kept += end - begin;
    begin = end + 1;
  }
  shape.at(0) = static_cast<int64_t>(kept);
  bytes.resize(kept * width);
}

Strings::Strings(const std::vector<std::string>& strings) {
  for (const std::string& text : strings) push_back(text);
}

Strings::Strings(std::string characters, std::vector<uint64_t> ends)
    : characters_(std::move(characters)), ends_(std::move(ends)) {}

void Strings::reserve(size_t strings, size_t characters) {
  ends_.reserve(strings);
  characters_.reserve(characters);
}

void Strings::push_back(std::string_view text) {
  characters_ += text;
  ends_.push_back(characters_.size());
}

void Strings::append(const Strings& more) {
  const size_t base = characters_.size();
  characters_ += more.characters_;
  for (const uint64_t end : more.ends_) ends_.push_back(base + end);
}

void Strings::keep_rows(std::span<const uint8_t> keep) {
  size_t kept = 0;
  size_t written = 0;
  size_t begin = 0;
  for (size_t i = 0; i < ends_.size(); ++i) {
    const size_t end = ends_[i];
    if (keep[i] != 0) {
      std::memmove(characters_.data() + written, characters_.data() + begin, end - begin);
      written += end - begin;
      ends_[kept++] = written;
    }
    begin = end;
  }
  ends_.resize(kept);
  characters_.resize(written);
}

std::vector<std::string> Strings::to_vector() const {
  std::vector<std::string> strings;
  strings.reserve(size());
  for (size_t i = 0; i < size(); ++i) strings.emplace_back((*this)[i]);
  return strings;
}

std::vector<int64_t> kept_positions(std::span<const uint8_t> keep) {
  std::vector<int64_t> positions;
  positions.reserve(count_kept(keep));
  for (int64_t row = 0; row < std::ssize(keep); ++row) {
    if (keep[row] != 0) positions.push_back(row);
  }
  return positions;
}

int64_t count_kept(std::span<const uint8_t> keep) {
  return static_cast<int64_t>(keep.size()) - std::count(keep.begin(), keep.end(), 0);
}

}  // namespace scpipe
