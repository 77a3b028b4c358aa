#include "io/hdf5/writer/heap_writer.hpp"

#include <algorithm>
#include <cstring>

#include "core/range.hpp"
#include "io/hdf5/writer/hdf5_objects.hpp"

namespace scpipe::output {
namespace {

// A collection is "GCOL", a version and its size. Each object is a number, a count of references
// and a size, then its bytes, padded to a multiple of 8. Number 0 is the free space at the end.
constexpr size_t kHeapHeaderBytes = 16;
constexpr size_t kLeastCollection = 4096;
constexpr size_t kUsualCollection = 65536;

template <size_t kWidth>
void put_little_endian(std::byte* to, uint64_t number) {
  for (size_t i = 0; i < kWidth; ++i) to[i] = static_cast<std::byte>(number >> (8 * i));
}

size_t object_bytes(std::string_view text) {
  return kHeapHeaderBytes + divide_up<size_t>(text.size(), 8) * 8;
}

struct Collection {
  size_t strings = 0;
  size_t used = kHeapHeaderBytes;

  size_t bytes() const { return std::max(used, kLeastCollection); }
};

}  // namespace

std::vector<std::byte> write_to_heap(std::span<const std::string_view> strings, size_t file,
                                     OwnedFiles& owned, const StagedFiles& staging) {
  std::vector<Collection> collections;
  for (const std::string_view text : strings) {
    if (collections.empty() || collections.back().used + object_bytes(text) > kUsualCollection) {
      collections.emplace_back();
    }
    ++collections.back().strings;
    collections.back().used += object_bytes(text);
  }
  size_t total = 0;
  for (const Collection& collection : collections) total += collection.bytes();
  if (total == 0) return {};
  int64_t address = 0;
  owned.with_file(file, [&](hid_t handle) { address = claim_bytes(handle, total); });

  std::vector<std::byte> heap(total), references(strings.size() * kReferenceBytes);
  auto text = strings.begin();
  std::byte* reference = references.data();
  size_t start = 0;
  for (const Collection& collection : collections) {
    std::byte* next = &heap[start];
    std::memcpy(next, "GCOL\1\0\0", 8);
    put_little_endian<8>(next + 8, collection.bytes());
    next += kHeapHeaderBytes;
    for (size_t number = 1; number <= collection.strings; ++number, ++text) {
      put_little_endian<2>(next, number);
      put_little_endian<8>(next + 8, text->size());
      text->copy(reinterpret_cast<char*>(next + kHeapHeaderBytes), text->size());
      next += object_bytes(*text);
      put_little_endian<4>(reference, text->size());
      put_little_endian<8>(reference + 4, address + start - owned.user_block);
      put_little_endian<4>(reference + 12, number);
      reference += kReferenceBytes;
    }
    const size_t free = collection.bytes() - collection.used;
    if (free >= kHeapHeaderBytes) put_little_endian<8>(next + 8, free);
    start += collection.bytes();
  }
  staging.write(file, address, heap);
  return references;
}

}  // namespace scpipe::output
