#include "pipeline/input/blocks.hpp"

#include <doctest/doctest.h>

namespace scpipe {
namespace {

using Bounds = std::vector<size_t>;

// Chains of `length` granules with 100 rows and 10,000 entries each.
std::vector<Granule> chains(int count, int length) {
  std::vector<Granule> granules(count * length);
  for (int i = 0; i < count * length; ++i) granules[i] = {100, 10'000, i % length != 0};
  return granules;
}

TEST_CASE("blocks are near their target, and lose nothing") {
  const std::vector<Granule> blocks = cut_blocks(chains(10, 1), 32'000);
  REQUIRE(blocks.size() == 4);
  CHECK(blocks[0].entries == 30'000);
  CHECK(blocks[3].rows == 100);
}

TEST_CASE("no block has too many rows") {
  int64_t rows = 0;
  for (const Granule& block :
       cut_blocks(std::vector<Granule>{{0, 0}, {100'001, 7}, {9, 0}}, 1000)) {
    CHECK((block.rows > 0 && block.rows <= kMostBlockRows));
    rows += block.rows;
  }
  CHECK(rows == 100'010);
}

TEST_CASE("blocks don't tie chains together") {
  std::vector<bool> follows;
  for (const Granule& block : cut_blocks(chains(2, 4), 30'000))
    follows.push_back(block.follows_previous);
  CHECK(follows == std::vector{false, true, false, true});
}

TEST_CASE("ranks get equal shares, and whole chains unless one would idle") {
  CHECK(partition_blocks(chains(9, 1), 3) == Bounds{0, 3, 6, 9});
  CHECK(partition_blocks(chains(3, 4), 2) == Bounds{0, 8, 12});
  CHECK(partition_blocks(chains(1, 12), 4) == Bounds{0, 3, 6, 9, 12});
  CHECK(partition_blocks(chains(2, 6), 4) == Bounds{0, 3, 6, 9, 12});
  CHECK(partition_blocks(std::vector<Granule>{{1, 900'000}, {1, 450'000}, {1, 450'000}}, 2) ==
        Bounds{0, 1, 3});
  CHECK(partition_blocks(chains(1, 1), 3) == Bounds{0, 0, 1, 1});
  CHECK(partition_blocks({}, 2) == Bounds{0, 0, 0});
}

}  // namespace
}  // namespace scpipe
