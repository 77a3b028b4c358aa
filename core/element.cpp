#include "core/element.hpp"

#include <utility>

namespace scpipe {
namespace {

void keep_text_rows(TextArray& array, std::span<const uint8_t> keep) {
  const size_t width = keep.empty() ? 0 : array.strings.size() / keep.size();
  Mask each;
  for (const uint8_t kept : keep) each.insert(each.end(), width, kept);
  array.strings.keep_rows(each);
  array.shape.at(0) = count_kept(keep);
}

void keep_sparse_rows(SparseArray& matrix, std::span<const uint8_t> keep) {
  SparseArray cut{.columns = matrix.columns};
  Mask each;
  for (size_t row = 0; row < keep.size(); ++row) {
    const int64_t begin = matrix.offsets[row];
    const int64_t end = matrix.offsets[row + 1];
    each.insert(each.end(), end - begin, keep[row]);
    if (keep[row] == 0) continue;
    cut.indices.insert(cut.indices.end(), matrix.indices.begin() + begin,
                       matrix.indices.begin() + end);
    cut.offsets.push_back(static_cast<int64_t>(cut.indices.size()));
  }
  cut.values = std::move(matrix.values);
  cut.values.keep_rows(each);
  matrix = std::move(cut);
}

}  // namespace

const Element* Mapping::find(std::string_view name) const {
  for (const Entry& entry : entries) {
    if (entry.name == name) return &entry.element;
  }
  return nullptr;
}

Element* Mapping::find(std::string_view name) {
  return const_cast<Element*>(std::as_const(*this).find(name));
}

Mapping& Mapping::set(const std::string& name, Element element) {
  if (Element* existing = find(name)) {
    *existing = std::move(element);
  } else {
    entries.push_back({name, std::move(element)});
  }
  return *this;
}

void Mapping::erase(std::string_view name) {
  std::erase_if(entries, [&](const Entry& entry) { return entry.name == name; });
}

std::vector<std::string> Mapping::names() const {
  return mapped(entries, &Entry::name);
}

Element Element::text(std::string_view text) {
  TextArray array;
  array.strings.push_back(text);
  return {std::move(array)};
}

Element Element::texts(const std::vector<std::string>& texts) {
  return {TextArray{{static_cast<int64_t>(texts.size())}, Strings(texts)}};
}

void Element::keep_rows(std::span<const uint8_t> keep) {
  if (auto* array = get<Array>()) array->keep_rows(keep);
  if (auto* texts = get<TextArray>()) keep_text_rows(*texts, keep);
  if (auto* column = get<Column>()) column->keep_rows(keep);
  if (auto* table = get<Table>()) table->keep_rows(keep);
  if (auto* records = get<Records>()) records->fields.keep_rows(keep);
  if (auto* matrix = get<SparseArray>()) keep_sparse_rows(*matrix, keep);
  if (auto* mapping = get<Mapping>()) {
    for (Mapping::Entry& entry : mapping->entries) entry.element.keep_rows(keep);
  }
}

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

std::vector<std::string> texts_at(const Mapping& mapping, ElementPath path) {
  const auto* texts = find_as<TextArray>(mapping, path);
  return texts == nullptr ? std::vector<std::string>() : texts->strings.to_vector();
}

std::vector<double> numbers_at(const Mapping& mapping, ElementPath path) {
  const auto* array = find_as<Array>(mapping, path);
  std::vector<double> numbers(array == nullptr ? 0 : array->size());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = array->number(i);
  return numbers;
}

}  // namespace scpipe
