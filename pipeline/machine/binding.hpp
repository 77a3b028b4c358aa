#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace scpipe {

// A hardware thread.
struct Cpu {
  int64_t socket = 0;
  int64_t core = 0;
  int number = 0;

  auto operator<=>(const Cpu&) const = default;
};

// The CPUs for each of a node's ranks, given those that it is `bound` to. Launchers bind a rank to
// one core unasked, so such ranks share out what nobody has of `pool`, until all ranks have `most`
// between them. No rank loses a CPU, and one gains those of another socket only if no rank is
// there.
std::vector<std::vector<int>> widened_bindings(std::vector<std::vector<int>> bound,
                                               const std::vector<Cpu>& pool, int64_t most);

}  // namespace scpipe
