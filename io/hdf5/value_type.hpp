#pragma once

#include <string>

#include "io/hdf5/library.hpp"

namespace scpipe::hdf5 {

// What a dataset holds, and how it is read into memory. Variable-length text is read as its
// references into the heap.
struct ValueType : tree::ValueType {
  size_t size = 0;         // of one value in memory
  bool as_stored = false;  // the file has the same bytes as memory
  bool space_padded = false;
  bool is_in_heap = false;
  Handle memory;
};

// Hold the lock for these two.
ValueType describe_type(hid_t stored, size_t address_bytes);
// Of an enumeration's label or a record's field.
std::string member_name(hid_t type, unsigned index);

// A string of fixed width without its padding.
std::string_view unpadded(std::string_view text, const ValueType& type);

}  // namespace scpipe::hdf5
