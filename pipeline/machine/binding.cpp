#include "pipeline/machine/binding.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace scpipe {

std::vector<std::vector<int>> widened_bindings(std::vector<std::vector<int>> bound,
                                               const std::vector<Cpu>& pool, int64_t most) {
  std::set<int> taken;
  std::set<int64_t> occupied;
  std::vector<size_t> narrow;  // the ranks that have one core
  std::map<int64_t, std::vector<size_t>> narrow_on;
  for (size_t rank = 0; rank < bound.size(); ++rank) {
    std::set<std::pair<int64_t, int64_t>> cores;
    for (const Cpu& cpu : pool) {
      if (std::ranges::count(bound[rank], cpu.number) == 0) continue;
      taken.insert(cpu.number);
      occupied.insert(cpu.socket);
      cores.emplace(cpu.socket, cpu.core);
    }
    if (cores.size() != 1) continue;
    narrow.push_back(rank);
    narrow_on[cores.begin()->first].push_back(rank);
  }
  if (narrow.empty()) return bound;

  std::map<int64_t, std::vector<int>> idle_on;
  for (const Cpu& cpu : pool) {
    if (!taken.contains(cpu.number)) idle_on[cpu.socket].push_back(cpu.number);
  }
  std::vector<int64_t> allowance(bound.size());
  const int64_t spare = std::max<int64_t>(most - std::ssize(taken), 0);
  for (int64_t i = 0; i < std::ssize(narrow); ++i) {
    allowance[narrow[i]] = spare * (i + 1) / std::ssize(narrow) - spare * i / std::ssize(narrow);
  }
  // Runs of neighbours, which share caches.
  const auto assign = [&](const std::vector<int>& idle, const std::vector<size_t>& ranks) {
    for (size_t place = 0; place < idle.size() && !ranks.empty(); ++place) {
      const size_t rank = ranks[place * ranks.size() / idle.size()];
      if (allowance[rank]-- > 0) bound[rank].push_back(idle[place]);
    }
  };
  for (const auto& [socket, ranks] : narrow_on) assign(idle_on[socket], ranks);
  for (const auto& [socket, idle] : idle_on) {
    if (!occupied.contains(socket)) assign(idle, narrow);
  }
  return bound;
}

}  // namespace scpipe
