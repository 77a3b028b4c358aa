#include "io/hdf5/heap_reader.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace scpipe::hdf5 {
namespace {

// A collection is "GCOL", a version and its size. Each object is a number, a count of references
// and a size, then its bytes, padded to a multiple of 8. Number 0 is the free space at the end.
constexpr size_t kHeaderBytes = 16;
constexpr size_t kSizeOffset = 8;
// HDF5 fills up to 16 collections at a time, so neighbouring strings come from a few.
constexpr size_t kMostHeld = 32;
// Most names are shorter, and are copied as so many bytes without a branch on their length.
constexpr size_t kShortText = 32;

[[gnu::always_inline]] inline uint64_t little_endian(const std::byte* bytes, size_t width) {
  uint64_t number = 0;
  if (std::endian::native == std::endian::little && (width == 8 || width == 4)) {
    width == 8 ? std::memcpy(&number, bytes, 8) : std::memcpy(&number, bytes, 4);
    return number;
  }
  for (size_t i = 0; i < width; ++i) number |= static_cast<uint64_t>(bytes[i]) << (8 * i);
  return number;
}

}  // namespace

[[gnu::always_inline]] inline std::string_view HeapReader::find(const std::byte* reference) {
  const uint64_t length = little_endian(reference, 4);
  const uint64_t address = little_endian(reference + 4, input_.address_bytes);
  const uint64_t number = little_endian(reference + 4 + input_.address_bytes, 4);
  if (address == 0 || length == 0) return {};
  if (address != address_) turn_to(address);
  const char* text = number < current_->objects.size() ? current_->objects[number] : nullptr;
  if (text == nullptr) fail();
  const auto* size = reinterpret_cast<const std::byte*>(text) - kHeaderBytes + kSizeOffset;
  if (little_endian(size, input_.length_bytes) < length) fail();
  return {text, length};
}

std::string_view HeapReader::text(const std::byte* reference) {
  return find(reference);
}

void HeapReader::append(std::span<const std::byte> references, size_t most_characters,
                        std::string& characters, std::vector<uint64_t>& ends) {
  const size_t width = 8 + input_.address_bytes;
  const size_t count = references.size() / width;
  size_t end = characters.size();
  size_t total = end;
  for (size_t i = 0; i < count; ++i) total += little_endian(&references[i * width], 4);
  if (total > most_characters) owner_.damaged("claims far more text than the file holds");
  characters.resize(total + kShortText);
  ends.resize(ends.size() + count);
  char* to = characters.data();
  uint64_t* next_end = ends.data() + ends.size() - count;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view text = find(&references[i * width]);
    if (text.size() > kShortText) {
      std::memcpy(to + end, text.data(), text.size());
    } else if (!text.empty()) {
      std::memcpy(to + end, text.data(), kShortText);
    }
    next_end[i] = end += text.size();
  }
  characters.resize(end);
}

void HeapReader::turn_to(uint64_t address) {
  if (!held_.contains(address)) {
    if (held_.size() == kMostHeld) held_.clear();
    held_[address] = read_collection(address);
  }
  current_ = &held_[address];
  address_ = address;
}

HeapReader::Collection HeapReader::read_collection(uint64_t address) {
  const auto room = static_cast<uint64_t>(input_.size - input_.base);
  if (address > room - kHeaderBytes) fail();
  const int64_t start = input_.base + static_cast<int64_t>(address);
  std::array<std::byte, kHeaderBytes> header{};
  input_.bytes.read(start, header);
  const uint64_t size = little_endian(&header[kSizeOffset], input_.length_bytes);
  if (std::memcmp(header.data(), "GCOL\1", 5) != 0 || size > room - address) fail();

  Collection collection{Buffer(host_memory(), size + kShortText), {}};
  collection.objects.resize(std::min<size_t>(size / (kHeaderBytes + 8), UINT16_MAX) + 1);
  const std::byte* bytes = collection.bytes.data();
  input_.bytes.read(start, {collection.bytes.data(), size});
  for (size_t at = kHeaderBytes; at + kHeaderBytes <= size;) {
    const uint64_t number = little_endian(bytes + at, 2);
    const uint64_t length = little_endian(bytes + at + kSizeOffset, input_.length_bytes);
    at += kHeaderBytes;
    if (number == 0) break;
    if (length > size - at) fail();
    if (number >= collection.objects.size()) collection.objects.resize(number + 1);
    collection.objects[number] = collection.bytes.as<char>() + at;
    at += divide_up<size_t>(length, 8) * 8;
  }
  return collection;
}

void HeapReader::fail() const {
  owner_.damaged("refers to text that is not in the file");
}

}  // namespace scpipe::hdf5
