#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

namespace scpipe {

// A rank's GPU.
struct GpuSeat {
  uint64_t host = 0;
  std::array<int, 3> slot{};  // on the PCI bus, which a card's MIG slices share
  std::array<char, 16> identity{};
  bool is_slice = false;
};

// Why NCCL can't join the ranks in these seats, or nothing.
std::string why_not_nccl(std::span<const GpuSeat> seats);

}  // namespace scpipe
