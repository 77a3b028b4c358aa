#pragma once

#include <cstddef>
#include <cstdint>

// Jobs for Grid::call().
namespace scpipe {

class Lane;

// A stable sort in place, by the keys' bits from `first_bit` up to `end_bit`. While it runs it
// takes as much memory again.
struct SortByKey {
  uint64_t* keys = nullptr;
  size_t count = 0;
  uint32_t* values = nullptr;  // or null
  int first_bit = 0;
  int end_bit = 64;

  void on_cpu(int threads) const;
  void on_gpu(Lane& lane) const;
};

// Replaces each value by the sum of those before it, and returns the sum of all.
struct ExclusiveSum {
  int64_t* values = nullptr;
  size_t count = 0;

  int64_t on_cpu(int threads) const;
  int64_t on_gpu(Lane& lane) const;
};

}  // namespace scpipe
