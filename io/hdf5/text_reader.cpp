
#include <algorithm>

#include "io/hdf5/heap_reader.hpp"

namespace scpipe::hdf5 {

Strings Node::read_text(Range rows) const {
  const ValueType& type = stored_type();
  if (!type.is_text()) throw UnsupportedElement(key() + " doesn't hold text");
  check_claim();
  Strings strings;
  const Range columns{0, row_size()};
  if (rows.empty() || columns.empty()) return strings;

  constexpr int64_t kSliceBytes = 1 << 19;  // 32,768 references to the heap
  const int64_t step =
      std::max<int64_t>(kSliceBytes / static_cast<int64_t>(columns.size() * type.size), 1);
  // Strings in the heap are not compressed, though a writer may refer to one many times.
  const size_t most_characters = 64 * file().size + (64 << 20);
  const auto reader = open()->reader();
  HeapReader heap(*this);
  Buffer stored;
  for (int64_t row = rows.begin; row < rows.end; row += step) {
    const Range slice{row, std::min(rows.end, row + step)};
    const size_t count = slice.size() * columns.size();
    reader->read(slice, columns, stored.room_for(count * type.size));
    for (size_t at = 0; at < count * type.size; at += type.size) {
      strings.push_back(type.is_in_heap ? heap.text(stored.data() + at)
                                        : unpadded({stored.as<char>() + at, type.size}, type));
      if (type.is_in_heap && strings.characters().size() > most_characters) {
        damaged("claims far more text than the file holds");
      }
    }
    if (row == rows.begin && slice.end < rows.end) {
      const size_t total = rows.size() * columns.size();
      strings.reserve(total,
                      std::min(most_characters, (strings.characters().size() / count + 2) * total));
    }
  }
  return strings;
}

}  // namespace scpipe::hdf5
