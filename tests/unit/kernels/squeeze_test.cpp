#include "core/random.hpp"
#include "kernels/squeeze/squeezed.hpp"
#include "tests/unit/kernels/both_backends.hpp"

namespace scpipe {
namespace {

// `widest` bounds the steps between genes and the counts.
void check_round_trip(Backend& backend, uint64_t widest, double most_bytes_for_an_entry) {
  std::vector<uint32_t> offsets{0};
  std::vector<uint16_t> genes, counts;
  for (uint64_t row = 0; row < 300; ++row) {
    const uint64_t length = row % 7 == 3 ? 0 : random_bits(1, row) % 700;
    for (uint64_t i = 0, gene = row % 2 * widest; i < length && gene <= UINT16_MAX; ++i) {
      genes.push_back(static_cast<uint16_t>(gene));
      counts.push_back(static_cast<uint16_t>(1 + random_bits(row, i) % widest));
      gene += 1 + random_bits(row + 1000, i) % widest;
    }
    offsets.push_back(static_cast<uint32_t>(genes.size()));
  }
  const Grid grid(backend, 2);
  const auto their_offsets = grid.upload(offsets);
  const auto their_genes = grid.upload(genes), their_counts = grid.upload(counts);
  const Block block{300,
                    offsets.back(),
                    DType::u16,
                    DType::u16,
                    their_offsets.data(),
                    their_genes.data(),
                    their_counts.data()};
  Buffer small(backend.memory()), large(backend.memory());
  const Squeezed squeezed = squeeze(block, grid, small);
  CHECK(static_cast<double>(squeezed.bytes()) < most_bytes_for_an_entry * block.entries);
  const Block again = expand(squeezed, grid, large);
  CHECK(grid.download(again.offsets, offsets.size()) == offsets);
  CHECK(grid.download(static_cast<uint16_t*>(again.genes), genes.size()) == genes);
  CHECK(grid.download(static_cast<uint16_t*>(again.values), counts.size()) == counts);
}

TEST_ON_BOTH_BACKENDS(squeezes, "a squeezed block expands to the same one") {
  check_round_trip(backend, 4, 1.1);
  check_round_trip(backend, 60, 2.2);
  check_round_trip(backend, 300, 4);
  check_round_trip(backend, UINT16_MAX, 20);
}

}  // namespace
}  // namespace scpipe
