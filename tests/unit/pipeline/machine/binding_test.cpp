#include "pipeline/machine/binding.hpp"

#include <doctest/doctest.h>

#include <algorithm>

namespace scpipe {
namespace {

using Bindings = std::vector<std::vector<int>>;

// Two sockets of four cores.
Bindings widened(Bindings bound, int64_t most = 8) {
  std::vector<Cpu> pool(8);
  for (int cpu = 0; cpu < 8; ++cpu) pool[cpu] = {cpu / 4, cpu, cpu};
  bound = widened_bindings(std::move(bound), pool, most);
  for (std::vector<int>& cpus : bound) std::ranges::sort(cpus);
  return bound;
}

TEST_CASE("ranks on one core each share out the idle cores") {
  CHECK(widened({{0}}) == Bindings{{0, 1, 2, 3, 4, 5, 6, 7}});
  CHECK(widened({{0}, {1}}) == Bindings{{0, 2, 4, 5}, {1, 3, 6, 7}});
}

TEST_CASE("a rank stays on the socket that the launcher chose") {
  CHECK(widened({{4}, {0}}) == Bindings{{4, 5, 6, 7}, {0, 1, 2, 3}});
  CHECK(widened({{0}, {4}, {1}, {5}}) == Bindings{{0, 2}, {4, 6}, {1, 3}, {5, 7}});
}

TEST_CASE("a binding is never narrowed, and one of several cores was meant") {
  const Bindings sockets{{4, 5, 6, 7}, {0, 1, 2, 3}};
  CHECK(widened(sockets, 2) == sockets);
  CHECK(widened({{0, 1}, {4, 5}}) == Bindings{{0, 1}, {4, 5}});
  CHECK(widened({{0}, {4}}, 1) == Bindings{{0}, {4}});
  CHECK(widened({{0}, {4}}, 4) == Bindings{{0, 1}, {4, 5}});
}

}  // namespace
}  // namespace scpipe
