#include "core/random.hpp"
#include "pipeline/methods/search/search.hpp"
#include "tests/unit/kernels/both_backends.hpp"

namespace scpipe::neighbors {
namespace {

// Eight boxes of points, of width 1, within `spread` of `offset`.
std::vector<float> boxes(size_t count, size_t dims, double offset = 0, double spread = 2) {
  std::vector<float> values(count * dims);
  for (size_t i = 0; i < values.size(); ++i) {
    const double corner = random_uniform(i / dims % 8, i % dims);
    values[i] = static_cast<float>(offset + spread * corner + random_uniform(99, i));
  }
  return values;
}

std::vector<uint64_t> by_brute_force(const std::vector<float>& values, int32_t dims, size_t k) {
  std::vector<uint64_t> best;
  std::vector<uint64_t> keys(values.size() / dims);
  for (size_t query = 0; query < keys.size(); ++query) {
    for (size_t point = 0; point < keys.size(); ++point) {
      keys[point] = key_of(squared_distance(&values[query * dims], &values[point * dims], dims),
                           static_cast<uint32_t>(point));
    }
    const auto end = keys.begin() + static_cast<ptrdiff_t>(k);
    std::partial_sort(keys.begin(), end, keys.end());
    best.insert(best.end(), keys.begin(), end);
  }
  return best;
}

std::vector<uint64_t> by_search(Backend& backend, const std::vector<float>& values, int32_t dims,
                                const Search::Settings& settings) {
  Communicator alone;
  const Grid grid(backend, 2);
  const AllPoints points(values, dims, false, alone, 2, "test");
  const Search search(grid, alone, points, settings);
  REQUIRE(search.probing().has_value() == !settings.is_exact);
  const size_t k = settings.k;
  std::vector<uint64_t> best(points.count() * k);
  search.run([&](const Batch& batch) {
    const auto positions = grid.download(batch.queries().positions, batch.size());
    for (size_t query = 0; query < batch.size(); ++query) {
      grid.copy(&best[positions[query] * k], batch.queries().best(query), k);
    }
  });
  return best;
}

TEST_ON_BOTH_BACKENDS(shapes, "the exact neighbour search takes any shape") {
  for (const int32_t count : {1, 31, 129, 300}) {
    for (const int32_t dims : {1, 8, 20, 31, 50, 63, 130}) {
      const std::vector<float> values = boxes(count, dims);
      for (const int32_t k : {1, std::min(count, 15), count}) {
        CHECK(by_search(backend, values, dims, {.k = k}) == by_brute_force(values, dims, k));
      }
    }
  }
}

TEST_ON_BOTH_BACKENDS(cancellation, "no neighbour is lost to the screen's rounding") {
  for (const double offset : {0.0, 3e3, 1e6}) {
    for (const double spread : {2.0, 3e3, 1e6}) {
      const std::vector<float> values = boxes(400, 30, offset, spread);
      CHECK(by_search(backend, values, 30, {.k = 10}) == by_brute_force(values, 30, 10));
    }
  }
}

TEST_ON_BOTH_BACKENDS(ties, "neighbours at one distance are taken by position") {
  std::vector<float> values = boxes(500, 3);
  for (float& value : values) value = std::floor(value);
  CHECK(by_search(backend, values, 3, {.k = 40}) == by_brute_force(values, 3, 40));
}

TEST_ON_BOTH_BACKENDS(probing, "probed lists give nearly all neighbours, in batches of any size") {
  const std::vector<float> values = boxes(3000, 10);
  const std::vector<uint64_t> truth = by_brute_force(values, 10, 15);
  const auto found = by_search(backend, values, 10, {.k = 15, .is_exact = false});
  CHECK(found == by_search(backend, values, 10, {15, false, 0, 1 << 24}));
  size_t hits = 0;
  for (size_t i = 0; i < truth.size(); ++i) hits += found[i] <= truth[i / 15 * 15 + 14] ? 1 : 0;
  CHECK(hits >= truth.size() * 98 / 100);
  CHECK(hits < truth.size());
}

TEST_ON_BOTH_BACKENDS(copies, "copies of a point take no list of their own") {
  std::vector<float> values = boxes(3000, 10);
  for (size_t i = 0; i < 30'000; ++i) values.push_back(values[i % 10]);
  Communicator alone;
  const Grid grid(backend, 2);
  const AllPoints points(values, 10, false, alone, 2, "test");
  const Search search(grid, alone, points, {.k = 15, .is_exact = false});
  CHECK(search.probing().value_or(Search::Probing()).lists == 54);  // the root of 3,014
  const auto found = by_search(backend, values, 10, {.k = 15, .is_exact = false});
  CHECK(found[found.size() - 15] == key_of(0, 0));
  CHECK(found.back() == key_of(0, 3013));
}

TEST_ON_BOTH_BACKENDS(short_lists, "a query whose lists hold too few neighbours meets all points") {
  const Grid grid(backend, 2);
  const auto rows = grid.upload(std::vector<float>{0, 1, 2, 10, 11});
  const auto centres = grid.upload(std::vector<float>{1, 10});
  const Space space{rows.data(), 1, centres.data()};
  const std::vector<uint32_t> all{0, 1, 2, 3, 4};
  const std::vector<uint32_t> queries{2, 4};
  Batch probes(grid, space, queries, 1);
  probes.search_all(Lists(grid, {centres.data(), 1, space.centre}, std::span(all).first(2)));
  Batch batch(grid, space, queries, 3);
  batch.search_probed(Lists(grid, space, all, std::vector<uint32_t>{0, 0, 0, 1, 1}, 2), probes);
  CHECK(batch.nearest_positions() == std::vector<uint32_t>{2, 1, 0, 4, 3, 2});
}

}  // namespace
}  // namespace scpipe::neighbors
