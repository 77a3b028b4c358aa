
#include <algorithm>

#include "io/hdf5/heap_reader.hpp"

namespace scpipe::hdf5 {

Strings Node::read_text(Range rows) const {
  const ValueType& type = stored_type();
  if (!type.is_text()) throw UnsupportedElement(key() + " doesn't hold text");
  check_claim();
  const Range columns{0, row_size()};
  if (rows.empty() || columns.empty()) return {};

  constexpr int64_t kSliceBytes = 1 << 19;  // 32,768 references to the heap
  const int64_t step =
      std::max<int64_t>(kSliceBytes / static_cast<int64_t>(columns.size() * type.size), 1);
  // Strings in the heap are not compressed, though a writer may refer to one many times.
  const size_t most_characters = 64 * file().size + (64 << 20);
  const auto reader = open()->reader();
  HeapReader heap(*this);
  Buffer stored;
  std::string characters;
  std::vector<uint64_t> ends;
  const size_t total = rows.size() * columns.size();
  ends.reserve(total);
  for (int64_t row = rows.begin; row < rows.end; row += step) {
    const Range slice{row, std::min(rows.end, row + step)};
    const size_t bytes = slice.size() * columns.size() * type.size;
    reader->read(slice, columns, stored.room_for(bytes));
    if (type.is_in_heap) heap.append({stored.data(), bytes}, most_characters, characters, ends);
    for (size_t at = 0; !type.is_in_heap && at < bytes; at += type.size) {
      characters += unpadded({stored.as<char>() + at, type.size}, type);
      ends.push_back(characters.size());
    }
    if (row == rows.begin && slice.end < rows.end) {
      characters.reserve(std::min(most_characters, (characters.size() / ends.size() + 2) * total));
    }
  }
  return {std::move(characters), std::move(ends)};
}

}  // namespace scpipe::hdf5
