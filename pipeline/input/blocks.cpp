#include "pipeline/input/blocks.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/range.hpp"

namespace scpipe {
namespace {

// A cell's names, obs and embedding cost about as much as this many entries.
constexpr int64_t kEntriesPerRow = 32;

// The element of ascending `places` that is nearest to `goal`.
int64_t nearest(const std::vector<int64_t>& places, int64_t goal) {
  const auto above = std::lower_bound(places.begin(), places.end() - 1, goal);
  return above != places.begin() && goal - above[-1] < *above - goal ? above[-1] : *above;
}

}  // namespace

int64_t block_entries(int64_t total_entries) {
  return std::clamp<int64_t>(total_entries / 64, 1 << 15, 1 << 22);
}

std::vector<Granule> cut_blocks(std::span<const Granule> granules, int64_t target_entries) {
  std::vector<Granule> blocks;
  const auto add = [&](const Granule& granule) {
    if (!blocks.empty()) {
      Granule& block = blocks.back();
      const bool has_room = block.entries + granule.entries / 2 <= target_entries &&
                            block.rows + granule.rows <= kMostBlockRows;
      // A block that went on into the next chain would tie the two chains together.
      const bool chain_ends = block.follows_previous && !granule.follows_previous;
      if (has_room && !chain_ends) {
        block.rows += granule.rows;
        block.entries += granule.entries;
        return;
      }
    }
    blocks.push_back(granule);
  };
  for (Granule rest : granules) {
    for (int64_t parts = divide_up(rest.rows, kMostBlockRows); parts > 0; --parts) {
      const Granule part{rest.rows / parts, rest.entries / parts, rest.follows_previous};
      add(part);
      rest = {rest.rows - part.rows, rest.entries - part.entries, true};
    }
  }
  if (!blocks.empty()) blocks.front().follows_previous = false;
  return blocks;
}

std::vector<size_t> partition_blocks(std::span<const Granule> blocks, int ranks) {
  // The work that lies before each block, and before each at which a chain starts.
  std::vector<int64_t> before{0};
  std::vector<int64_t> before_chains;
  for (const Granule& block : blocks) {
    if (!block.follows_previous) before_chains.push_back(before.back());
    before.push_back(before.back() + block.entries + block.rows * kEntriesPerRow);
  }
  const int64_t total = before.back();
  before_chains.push_back(total);

  std::vector<size_t> bounds{0};
  for (int rank = 1; rank < ranks; ++rank) {
    const int64_t goal = total / ranks * rank + total % ranks * rank / ranks;
    int64_t place = nearest(before_chains, goal);
    if (std::abs(place - goal) >= total / ranks / 2) place = nearest(before, goal);
    const size_t block = std::lower_bound(before.begin(), before.end(), place) - before.begin();
    bounds.push_back(std::max(block, bounds.back()));
  }
  bounds.push_back(blocks.size());
  return bounds;
}

}  // namespace scpipe
