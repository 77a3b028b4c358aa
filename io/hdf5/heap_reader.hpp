#pragma once

#include <string_view>
#include <unordered_map>

#include "core/file.hpp"
#include "io/hdf5/node.hpp"

namespace scpipe::hdf5 {

// Finds variable-length strings in a file's global heap, as the HDF5 file format specifies it. HDF5
// itself is many times slower at that, needs the lock, and hangs or crashes on a damaged heap.
class HeapReader {
 public:
  // `owner` has the strings, as its values or in an attribute.
  explicit HeapReader(const Node& owner) : owner_(owner), input_(owner.file()) {}

  // A reference is a length, a collection's address and a number in it. Valid until the next call.
  std::string_view text(const std::byte* reference);
  // Adds the strings of these references. It is damage if that makes more than `most_characters`.
  void append(std::span<const std::byte> references, size_t most_characters,
              std::string& characters, std::vector<uint64_t>& ends);

 private:
  struct Collection {
    Buffer bytes;
    std::vector<const char*> objects;  // null where there is none
  };

  std::string_view find(const std::byte* reference);
  void turn_to(uint64_t address);
  Collection read_collection(uint64_t address);
  [[noreturn]] void fail() const;

  const Node& owner_;
  const InputFile& input_;
  std::unordered_map<uint64_t, Collection> held_;
  const Collection* current_ = nullptr;
  uint64_t address_ = 0;
};

}  // namespace scpipe::hdf5
