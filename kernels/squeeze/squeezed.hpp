#pragma once

#include "core/block.hpp"
#include "kernels/backend/grid.hpp"

namespace scpipe {

// A block of 16-bit genes and counts in little more than a byte for each entry, for a GPU that
// can't hold them all. Most genes lie near the one before, and most counts are small. What doesn't
// fit an entry's byte is an escape of one more, and what doesn't fit that an overflow of two.
struct Squeezed {
  uint32_t rows = 0, entries = 0, escapes = 0, overflows = 0;
  std::byte* memory = nullptr;

  // Where each row's escapes start, and above those 32 bits its overflows.
  SCPIPE_SHARED int64_t* starts() const { return reinterpret_cast<int64_t*>(memory); }
  SCPIPE_SHARED uint32_t* offsets() const { return reinterpret_cast<uint32_t*>(starts() + rows); }
  SCPIPE_SHARED uint16_t* overflow() const {
    return reinterpret_cast<uint16_t*>(offsets() + rows + 1);
  }
  SCPIPE_SHARED uint8_t* codes() const {
    return reinterpret_cast<uint8_t*>(overflow() + overflows);
  }
  SCPIPE_SHARED uint8_t* escape() const { return codes() + entries; }
  size_t bytes() const { return size_t{12} * rows + 4 + size_t{2} * overflows + entries + escapes; }
};

inline bool can_squeeze(const Block& block) {
  return block.entries > 0 && block.gene_type == DType::u16 && block.value_type == DType::u16;
}

// Both take and give the back end's memory, and the result lies in `room`.
Squeezed squeeze(const Block& block, const Grid& grid, Buffer& room);
Block expand(const Squeezed& squeezed, const Grid& grid, Buffer& room);

}  // namespace scpipe
