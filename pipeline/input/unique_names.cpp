#include "pipeline/input/unique_names.hpp"

#include <fmt/format.h>

#include <bit>

namespace scpipe {

NameIndex::NameIndex(const Strings& names, size_t count)
    : names_(names), slots_(std::bit_ceil(2 * count + 1), -1) {}

size_t NameIndex::slot_of(std::string_view name) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string_view>{}(name)&mask;
  while (slots_[slot] >= 0 && names_[slots_[slot]] != name) slot = (slot + 1) & mask;
  return slot;
}

NameIndex NameIndex::of(const Strings& names) {
  NameIndex index(names, names.size());
  for (int32_t row = 0; row < std::ssize(names); ++row) index.add(row);
  return index;
}

int32_t NameIndex::add(int32_t row) {
  int32_t& slot = slots_[slot_of(names_[row])];
  if (slot < 0) slot = row;
  return slot;
}

std::vector<Suffix> suffixes_for_repeats(const Strings& names, Range rows) {
  NameIndex index(names, rows.size());
  std::vector<Suffix> suffixes;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    if (index.add(static_cast<int32_t>(row)) != row) suffixes.push_back({.row = row});
  }
  // New names can't meet each other, since a name and a number can be told from the two together.
  std::vector<int64_t> last_numbers(suffixes.empty() ? 0 : rows.size());
  for (Suffix& suffix : suffixes) {
    const std::string_view name = names[suffix.row];
    int64_t& number = last_numbers[index.find(name) - rows.begin];
    do {
      ++number;
    } while (index.find(fmt::format("{}-{}", name, number)) >= 0);
    suffix.number = number;
  }
  return suffixes;
}

Strings with_suffixes(const Strings& names, std::span<const Suffix> suffixes) {
  Strings renamed;
  renamed.reserve(names.size(), names.characters().size() + 4 * suffixes.size());
  for (size_t row = 0; row < names.size(); ++row) {
    if (!suffixes.empty() && suffixes.front().row == static_cast<int64_t>(row)) {
      renamed.push_back(fmt::format("{}-{}", names[row], suffixes.front().number));
      suffixes = suffixes.subspan(1);
    } else {
      renamed.push_back(names[row]);
    }
  }
  return renamed;
}

size_t make_names_unique(Strings& names) {
  const auto suffixes = suffixes_for_repeats(names, {0, static_cast<int64_t>(names.size())});
  if (!suffixes.empty()) names = with_suffixes(names, suffixes);
  return suffixes.size();
}

}  // namespace scpipe
