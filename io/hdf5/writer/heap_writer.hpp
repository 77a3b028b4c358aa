#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "io/hdf5/writer/owned_files.hpp"

namespace scpipe::output {

// What a dataset holds for a variable-length string: its length, a collection and a number in that.
constexpr size_t kReferenceBytes = 16;

// Adds the strings to a file's global heap, as the HDF5 file format specifies it, and returns their
// references. HDF5 itself is ten times slower at that, and needs the lock throughout.
std::vector<std::byte> write_to_heap(std::span<const std::string_view> strings, size_t file,
                                     OwnedFiles& owned, const StagedFiles& staging);

}  // namespace scpipe::output
