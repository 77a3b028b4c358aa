#include "core/element_path.hpp"

namespace scpipe {

const Element* element_at(const Mapping& mapping, ElementPath path) {
  const Mapping* inner = &mapping;
  const Element* element = nullptr;
  for (const std::string_view name : path) {
    element = inner == nullptr ? nullptr : inner->find(name);
    if (element == nullptr) return nullptr;
    inner = element->get<Mapping>();
  }
  return element;
}

std::string text_at(const Mapping& mapping, ElementPath path) {
  const auto* text = find_as<TextArray>(mapping, path);
  return text != nullptr && text->strings.size() == 1 ? std::string(text->strings[0]) : "";
}

std::vector<double> numbers_at(const Mapping& mapping, ElementPath path) {
  const auto* array = find_as<Array>(mapping, path);
  std::vector<double> numbers(array == nullptr ? 0 : array->size());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = array->number(i);
  return numbers;
}

}  // namespace scpipe
