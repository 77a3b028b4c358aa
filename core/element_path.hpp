#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/element.hpp"

// Reads nested entries that may be absent, or have come from the input in any form.
namespace scpipe {

using ElementPath = std::initializer_list<std::string_view>;

const Element* element_at(const Mapping& mapping, ElementPath path);

template <typename T>
const T* find_as(const Mapping& mapping, ElementPath path) {
  const Element* element = element_at(mapping, path);
  return element == nullptr ? nullptr : element->get<T>();
}

// Empty if there is no such thing.
std::string text_at(const Mapping& mapping, ElementPath path);
std::vector<double> numbers_at(const Mapping& mapping, ElementPath path);

}  // namespace scpipe
