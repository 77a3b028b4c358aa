#include "kernels/squeeze/squeezed.hpp"

#include <utility>

#include "kernels/squeeze/codes.hpp"

namespace scpipe {

Squeezed squeeze(const Block& block, const Grid& grid, Buffer& room) {
  const auto starts = grid.array<int64_t>(block.rows);
  grid.run(block.rows * grid.team_size(), codes::Encode{block, starts.data(), {}});
  std::vector<int64_t> sums = grid.download(starts);
  int64_t total = 0;
  for (int64_t& sum : sums) total += std::exchange(sum, total);
  grid.copy(starts.data(), sums.data(), sums.size());

  const codes::Cursor end = codes::Cursor::at(total);
  Squeezed squeezed{block.rows, block.entries, static_cast<uint32_t>(end.escape),
                    static_cast<uint32_t>(end.overflow)};
  squeezed.memory = room.room_for(squeezed.bytes());
  grid.run(block.rows * grid.team_size(), codes::Encode{block, starts.data(), squeezed});
  return squeezed;
}

Block expand(const Squeezed& squeezed, const Grid& grid, Buffer& room) {
  Block block{.rows = squeezed.rows, .entries = squeezed.entries};
  block = block.placed_at(room.room_for(block.packed_bytes()));
  grid.run(block.rows * grid.team_size(), codes::Decode{squeezed, block});
  return block;
}

}  // namespace scpipe
