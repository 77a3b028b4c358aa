#include "kernels/backend/gpu_seat.hpp"

#include <set>
#include <utility>

namespace scpipe {

std::string why_not_nccl(std::span<const GpuSeat> seats) {
  std::set<std::pair<uint64_t, std::array<int, 3>>> cards;
  for (const GpuSeat& seat : seats) {
    if (seat.is_slice) return "a rank has a MIG slice";
    if (!cards.emplace(seat.host, seat.slot).second) return "ranks share a GPU";
  }
  return {};
}

}  // namespace scpipe
