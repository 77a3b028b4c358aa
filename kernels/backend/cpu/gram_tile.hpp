#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/buffer.hpp"
#include "kernels/backend/cpu/sum_adder.hpp"

namespace scpipe {

// Some rows in CSR form, with ascending columns.
struct GramTile {
  std::span<uint32_t> offsets;
  std::span<int32_t> indices;
  std::span<double> values;
  int32_t columns = 0;
};

// Kept from tile to tile.
struct GramRoom {
  Buffer dense, square, by_column;
};

// Adds the upper triangle of the tile's A'A, packed by rows. It uses the tile up.
void add_gram(GramTile tile, GramRoom& room, SumAdder& adder, fixed_point::Sums sums);

}  // namespace scpipe
