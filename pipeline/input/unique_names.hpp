#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/array.hpp"
#include "core/range.hpp"

namespace scpipe {

// Finds rows of `names` by their text. It holds four bytes a slot, and no copy of the text.
class NameIndex {
 public:
  // With room for `count` rows. `names` must outlive it.
  NameIndex(const Strings& names, size_t count);

  // With every row.
  static NameIndex of(const Strings& names);

  // Adds the row, unless its name is there already. Returns the row that the name now stands for.
  int32_t add(int32_t row);
  // -1 if no row has that name.
  int32_t find(std::string_view name) const { return slots_[slot_of(name)]; }

 private:
  size_t slot_of(std::string_view name) const;

  const Strings& names_;
  std::vector<int32_t> slots_;
};

// The name in `row` gets "-" and `number` appended.
struct Suffix {
  int64_t row = 0;
  int64_t number = 0;
};

// What makes these rows' names unique, as anndata does it: each repeat takes the next number that
// gives a name not yet there. In row order.
std::vector<Suffix> suffixes_for_repeats(const Strings& names, Range rows);

// `suffixes` are in row order.
Strings with_suffixes(const Strings& names, std::span<const Suffix> suffixes);

// Returns how many names it changed.
size_t make_names_unique(Strings& names);

}  // namespace scpipe
