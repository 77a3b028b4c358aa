#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/shard.hpp"

namespace scpipe {

constexpr int64_t kMostBlockRows = 32768;

// The entries that a block aims for: enough blocks to balance ranks, each large enough for a GPU.
int64_t block_entries(int64_t total_entries);

// Joins a shard's granules into blocks, each described as one large granule.
std::vector<Granule> cut_blocks(std::span<const Granule> granules, int64_t target_entries);

// Rank r gets the blocks from element r of the result up to element r + 1.
std::vector<size_t> partition_blocks(std::span<const Granule> blocks, int ranks);

}  // namespace scpipe
