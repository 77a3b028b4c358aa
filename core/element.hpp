#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "core/table.hpp"

namespace scpipe {

// Text of any shape. No dimensions make one string.
struct TextArray {
  std::vector<int64_t> shape;
  Strings strings;

  static auto wired(auto& self) { return std::tie(self.shape, self.strings); }
};

// A CSR matrix that is small enough to hold whole.
struct SparseArray {
  int64_t columns = 0;
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> indices;
  Array values;

  static auto wired(auto& self) {
    return std::tie(self.columns, self.offsets, self.indices, self.values);
  }
};

// A numpy record array: fields of equal length, such as those of rank_genes_groups.
struct Records {
  Table fields;

  static auto wired(auto& self) { return std::tie(self.fields); }
};

struct Element;

// Named elements in order of insertion: uns, obsm, varm and the dictionaries inside them.
class Mapping {
 public:
  struct Entry;

  const Element* find(std::string_view name) const;
  Element* find(std::string_view name);
  Mapping& set(const std::string& name, Element element);
  void erase(std::string_view name);
  std::vector<std::string> names() const;

  std::vector<Entry> entries;

  static auto wired(auto& self) { return std::tie(self.entries); }
};

// Anything that AnnData stores. The default is Python's None.
struct Element {
  std::variant<std::monostate, Array, TextArray, Column, Table, Records, SparseArray, Mapping>
      value;

  static Element text(std::string_view text);
  static Element texts(const std::vector<std::string>& texts);
  template <typename T>
  static Element scalar(T number) {
    return {Array::scalar(number)};
  }
  template <typename T>
  const T* get() const {
    return std::get_if<T>(&value);
  }
  template <typename T>
  T* get() {
    return std::get_if<T>(&value);
  }
  // Cuts the first axis of an array, table or matrix, and of everything in a mapping.
  void keep_rows(std::span<const uint8_t> keep);
};

struct Mapping::Entry {
  std::string name;
  Element element;

  static auto wired(auto& self) { return std::tie(self.name, self.element); }
};

// Nested entries may be absent, or have come from the input in any form.
using ElementPath = std::initializer_list<std::string_view>;

const Element* element_at(const Mapping& mapping, ElementPath path);

template <typename T>
const T* find_as(const Mapping& mapping, ElementPath path) {
  const Element* element = element_at(mapping, path);
  return element == nullptr ? nullptr : element->get<T>();
}

// Empty if there is no such thing.
std::string text_at(const Mapping& mapping, ElementPath path);
std::vector<std::string> texts_at(const Mapping& mapping, ElementPath path);
std::vector<double> numbers_at(const Mapping& mapping, ElementPath path);

}  // namespace scpipe
