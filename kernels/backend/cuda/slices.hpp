#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "core/shared.hpp"

// A'A on the integer tensor cores, for the many GPUs whose float64 is 32 to 64 times slower than
// their float32 (after Ozaki et al. 2012). Each column is scaled by its largest value, and cut into
// signed bytes. Products of those are exact. The ones whose slices' numbers add up to one order are
// summed, and orders beyond the last slice's are left out, which keeps 54 bits.
namespace scpipe::cuda {

struct Slices {
  static constexpr int kCount = 7;
  static constexpr uint32_t kMostRows = 1 << 15;  // so that an order's products fit int32

  int32_t rows = 0, columns = 0;
  std::byte* memory = nullptr;

  // The rows and the columns, padded with zeros as the tensor cores want them.
  SCPIPE_SHARED int32_t depth() const { return (rows + 31) / 32 * 32; }
  SCPIPE_SHARED int32_t side() const { return (columns + 31) / 32 * 32; }

  // Of different slices, whose transposes count too, and of a slice with itself.
  SCPIPE_SHARED int32_t* mixed() const { return reinterpret_cast<int32_t*>(memory); }
  SCPIPE_SHARED int32_t* pure() const { return mixed() + size_t{1} * side() * side(); }
  // For each column, its largest value's biased exponent.
  SCPIPE_SHARED int32_t* exponents() const { return pure() + size_t{1} * side() * side(); }
  // Column after column. Slice 0 has the leading bytes.
  SCPIPE_SHARED int8_t* slice(int index) const {
    return reinterpret_cast<int8_t*>(exponents() + side()) + size_t{1} * index * side() * depth();
  }
  size_t bytes() const { return (size_t{8} * side() + 4 + size_t{kCount} * depth()) * side(); }
};

// From a row-major tile.
void start_slicing(cudaStream_t stream, const double* tile, const Slices& slices);
// Adds the products of one order to the upper triangle of a row-major square. The orders come from
// the last to 0.
void start_folding(cudaStream_t stream, const Slices& slices, int order, double* square);

}  // namespace scpipe::cuda
