#pragma once

#include "kernels/squeeze/squeezed.hpp"

// An entry's code is kCounts * its gene's distance from the last + its count. Either is 0 where an
// escape has it.
namespace scpipe::codes {

constexpr uint32_t kGaps = 51, kCounts = 5;
constexpr uint32_t kOverflows = 255;  // the escape that says so

// Where a row's next escape and overflow are.
struct Cursor {
  int64_t escape, overflow;
  SCPIPE_SHARED static Cursor at(int64_t start) { return {start & UINT32_MAX, start >> 32}; }
};

// A team for each row. Without memory in `to`, it only counts the row's escapes into `starts`.
struct Encode {
  Block block;
  int64_t* starts;
  Squeezed to;

  SCPIPE_SHARED void operator()(size_t index) const {
    const size_t row = team::task(index);
    const int member = team::member(index);
    const bool writes = to.memory != nullptr;
    const auto* genes = static_cast<const uint16_t*>(block.genes);
    const uint32_t begin = block.offsets[row], end = block.offsets[row + 1];
    Cursor next = Cursor::at(writes ? starts[row] : 0);
    for (uint32_t entry = begin + member; entry - member < end; entry += team::kSize) {
      const auto code_of = [&](uint32_t value, uint32_t limit) -> uint32_t {
        const bool escapes = value == 0 || value >= limit;
        const int64_t escape = team::count_before(escapes, member, next.escape);
        const int64_t overflow = team::count_before(value >= kOverflows, member, next.overflow);
        if (writes && escapes) to.escape()[escape] = value < kOverflows ? value : kOverflows;
        if (writes && value >= kOverflows) to.overflow()[overflow] = value;
        return escapes ? 0 : value;
      };
      const bool exists = entry < end;
      const uint32_t gap =
          code_of(exists ? genes[entry] - (entry == begin ? 0 : genes[entry - 1]) : 1, kGaps);
      const uint32_t count =
          code_of(exists ? static_cast<const uint16_t*>(block.values)[entry] : 1, kCounts);
      if (writes && exists) to.codes()[entry] = gap * kCounts + count;
    }
    if (member != 0) return;
    if (!writes) {
      starts[row] = next.overflow << 32 | next.escape;
      return;
    }
    to.starts()[row] = starts[row];
    if (row == 0) to.offsets()[0] = begin;
    to.offsets()[row + 1] = end;
  }
};

// A team for each row.
struct Decode {
  Squeezed from;
  Block block;

  SCPIPE_SHARED void operator()(size_t index) const {
    const size_t row = team::task(index);
    const int member = team::member(index);
    const uint32_t begin = from.offsets()[row], end = from.offsets()[row + 1];
    Cursor next = Cursor::at(from.starts()[row]);
    const auto value_of = [&](uint32_t value) -> uint32_t {
      const int64_t escape = team::count_before(value == 0, member, next.escape);
      if (value == 0) value = from.escape()[escape];
      const int64_t overflow = team::count_before(value == kOverflows, member, next.overflow);
      return value == kOverflows ? from.overflow()[overflow] : value;
    };
    uint32_t last_gene = 0;
    for (uint32_t entry = begin + member; entry - member < end; entry += team::kSize) {
      const uint32_t code = entry < end ? from.codes()[entry] : kCounts + 1;
      const uint32_t gene = team::sum_up_to(value_of(code / kCounts), member, last_gene);
      const uint32_t count = value_of(code % kCounts);
      if (entry >= end) continue;
      static_cast<uint16_t*>(block.genes)[entry] = gene;
      static_cast<uint16_t*>(block.values)[entry] = count;
    }
    if (member != 0) return;
    if (row == 0) block.offsets[0] = begin;
    block.offsets[row + 1] = end;
  }
};

}  // namespace scpipe::codes
