#include "pipeline/methods/graph/graph.hpp"

#include <cmath>
#include <map>

#include "kernels/graph/layout.hpp"
#include "tests/unit/kernels/both_backends.hpp"

namespace scpipe::graph {
namespace {

using Edges = std::map<std::pair<int32_t, int32_t>, int64_t>;

Graph unweighted(const Grid& grid, const std::vector<std::vector<int32_t>>& rows) {
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> columns;
  for (const auto& row : rows) {
    columns.insert(columns.end(), row.begin(), row.end());
    offsets.push_back(std::ssize(columns));
  }
  const std::vector<float> values(columns.size(), 0.5F);
  return undirected(grid, {grid.upload(offsets), grid.upload(columns), grid.upload(values)},
                    nullptr, false, "test");
}

Edges edges_of(const Grid& grid, const Graph& graph) {
  const auto offsets = grid.download(graph.offsets);
  const auto neighbours = grid.download(graph.neighbours);
  const auto weights = grid.download(graph.weights);
  Edges edges;
  for (size_t node = 0; node < graph.nodes(); ++node) {
    for (int64_t edge = offsets[node]; edge < offsets[node + 1]; ++edge) {
      edges[{node, neighbours[edge]}] = weights[edge];
    }
  }
  CHECK(edges.size() == graph.edges());
  return edges;
}

TEST_ON_BOTH_BACKENDS(symmetrises, "a graph adds both directions, and loops only to strengths") {
  const Grid grid(backend, 2);
  const Graph graph = unweighted(grid, {{2, 1, 2}, {0, 1}, {}, {}});
  CHECK(edges_of(grid, graph) == Edges{{{0, 1}, 2}, {{1, 0}, 2}, {{0, 2}, 2}, {{2, 0}, 2}});
  CHECK(grid.download(graph.strengths) == std::vector<int64_t>{4, 4, 2, 0});
}

TEST_ON_BOTH_BACKENDS(finds_parts,
                      "connected parts are found along long paths, and within labels") {
  constexpr int32_t kNodes = 30'000;
  const Grid grid(backend, 2);
  std::vector<std::vector<int32_t>> three_paths(kNodes);
  for (int32_t node = 3; node < kNodes; ++node) three_paths[node] = {node - 3};
  const Graph graph = unweighted(grid, three_paths);

  std::vector<int32_t> stripes(kNodes), whole(kNodes), cut(kNodes);
  for (int32_t node = 0; node < kNodes; ++node) {
    stripes[node] = node / 300 % 2;
    whole[node] = node % 3;
    cut[node] = node / 300 * 300 + node % 3;
  }
  CHECK(grid.download(connected_parts(grid, graph)) == whole);
  CHECK(grid.download(connected_parts(grid, graph, grid.upload(stripes).data())) == cut);
}

TEST_ON_BOTH_BACKENDS(merges, "merging groups adds up the weights between them") {
  constexpr int32_t kNodes = 5000;
  const Grid grid(backend, 2);
  std::vector<std::vector<int32_t>> rows(kNodes);
  for (int32_t node = 0; node < kNodes; ++node) {
    rows[node] = {0, static_cast<int32_t>(random_bits(1, node) % kNodes)};
  }
  const Graph graph = unweighted(grid, rows);
  for (const int32_t groups : {1, 7, kNodes / 2}) {
    std::vector<int32_t> group_of(kNodes);
    for (int32_t node = 0; node < kNodes; ++node) group_of[node] = node % groups;
    Edges expected;
    std::vector<int64_t> strengths(groups);
    for (int32_t node = 0; node < kNodes; ++node) {
      for (const int32_t other : rows[node]) {
        for (const auto& [from, to] : {std::pair{node, other}, std::pair{other, node}}) {
          ++strengths[group_of[from]];
          if (group_of[from] != group_of[to]) ++expected[{group_of[from], group_of[to]}];
        }
      }
    }
    Graph spent;
    const Graph merged =
        merge(grid, graph, grid.upload(group_of), groups, Tables(grid, graph), spent);
    CHECK(edges_of(grid, merged) == expected);
    CHECK(grid.download(merged.strengths) == strengths);
  }
}

TEST_CASE("a rough power is near the true one") {
  for (const float power : {0.6F, 1.0F, 1.33F, 2.5F}) {
    for (int step = -200; step <= 200; ++step) {
      const float x = std::pow(1.07F, static_cast<float>(step));
      CHECK(std::abs(rough_exp2(power * rough_log2(x)) / std::pow(x, power) - 1) < 1e-3);
    }
  }
}

TEST_ON_BOTH_BACKENDS(follows, "a layout round moves each cell as if it were the only one") {
  constexpr uint32_t kCells = 5000;
  const Grid grid(backend, 2);
  std::vector<int64_t> offsets{0};
  std::vector<Spring> springs;
  for (uint32_t cell = 0; cell < kCells; ++cell) {
    for (uint32_t count = 0; count < cell % 7; ++count) {
      const uint64_t bits = random_bits(cell, count);
      springs.push_back(
          Spring::of(cell, static_cast<int32_t>(bits % kCells), random_uniform(bits, 0)));
    }
    offsets.push_back(std::ssize(springs));
  }
  const auto their_offsets = grid.upload(offsets);
  const auto their_springs = grid.upload(springs);
  for (const int32_t dims : {1, 2, 3, 7}) {
    std::vector<float> before(size_t{kCells} * dims);
    for (size_t i = 0; i < before.size(); ++i) {
      before[i] = static_cast<float>(10 * random_uniform(2, i));
    }
    std::vector<float> expected(before.size());
    LayoutRound round{
        offsets.data(), springs.data(), kCells, dims, {0.58F, 1.33F, 1, 0}, 3, 0.01F, 4,
        before.data(),  expected.data()};
    for (size_t cell = 0; cell < kCells; ++cell) FollowSprings<0>{round}(cell);
    REQUIRE(expected != before);

    const auto their_before = grid.upload(before);
    const auto after = grid.filled<float>(before.size(), 0x7F);
    round.offsets = their_offsets.data();
    round.springs = their_springs.data();
    round.before = their_before.data();
    round.after = after.data();
    grid.call(round);
    const std::vector<float> found = grid.download(after);
    size_t unlike = 0;
    for (size_t i = 0; i < found.size(); ++i) {
      // A GPU fuses multiplications and additions, which a near miss between two cells magnifies.
      unlike += std::abs(found[i] - expected[i]) <= (backend.has_device() ? 1e-4 : 0) ? 0 : 1;
    }
    CHECK(unlike <= (backend.has_device() ? found.size() / 100 : 0));
  }
}

TEST_ON_BOTH_BACKENDS(repels, "a cell is repelled by as many others as was asked") {
  constexpr uint32_t kCells = 5000;
  const Grid grid(backend, 2);
  // All others lie at the origin, so it doesn't matter which are drawn.
  std::vector<float> before(size_t{2} * kCells);
  before[0] = 1.5F;
  std::vector<int64_t> offsets(kCells + 1, 1);
  offsets[0] = 0;
  const auto their_offsets = grid.upload(offsets);
  const auto springs = grid.upload(std::vector<Spring>{Spring::of(0, 1, 1)});
  const auto their_before = grid.upload(before);
  const auto after = grid.array<float>(before.size());
  grid.call(LayoutRound{their_offsets.data(),
                        springs.data(),
                        kCells,
                        2,
                        {1, 1, 1, 5},
                        1,
                        0.1F,
                        4,
                        their_before.data(),
                        after.data()});
  double x = before[0];
  for (int step = 0; step < 7; ++step) {
    const double factor = step % 6 == 0 ? -2 : 2 / (0.001 + x * x);
    x += 0.1 * x * factor / (1 + x * x);
  }
  CHECK(grid.read(after.data()) == doctest::Approx(x).epsilon(1e-3));
}

}  // namespace
}  // namespace scpipe::graph
