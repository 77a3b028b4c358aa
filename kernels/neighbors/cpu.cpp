// The screen of kernels/neighbors/tiles.hpp: 6 queries by 16 points at a time, in registers.
#include <array>
#include <bit>
#include <vector>

#include "core/parallel.hpp"
#include "core/range.hpp"
#include "core/simd.hpp"
#include "kernels/neighbors/tiles.hpp"

namespace scpipe::neighbors {
namespace {

constexpr size_t kLanes = 8;
constexpr size_t kVectors = 2;
constexpr size_t kGroup = 6;
using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
using Flags = int32_t __attribute__((vector_size(kLanes * sizeof(int32_t))));

// A tile's queries, filled up to whole groups with ones that no point passes.
struct TileQueries {
  TileQueries(const SearchTiles& job, const Tile& tile)
      : groups(divide_up<size_t>(tile.queries, kGroup)),
        factors(groups * job.panels.dims * kGroup),
        bars(groups * kGroup, -INFINITY) {
    const size_t dims = job.panels.dims;
    for (uint32_t place = 0; place < tile.queries; ++place) {
      const uint32_t query = job.query(tile, place);
      const float* row = job.queries.row(query, job.panels.dims);
      float* to = &factors[place / kGroup * dims * kGroup + place % kGroup];
      for (size_t dim = 0; dim < dims; ++dim) {
        to[dim * kGroup] = score_factor(row[dim], job.panels.centre[dim]);
      }
      bars[place] = job.queries.bar(query);
    }
  }

  size_t groups;
  std::vector<float> factors;  // groups x dims x kGroup
  std::vector<float> bars;
};

// Sets bit (query * kVectors + vector) of a lane where that pair passes.
void screen(const float* columns, size_t dims, const float* factors, const float* bars,
            Flags& passed) {
  Floats scores[kGroup][kVectors];  // std::array would drop the vector attribute
  Floats points[kVectors];
  const auto load_row = [&](size_t row) {
#pragma GCC unroll 2
    for (size_t j = 0; j < kVectors; ++j) {
      std::memcpy(&points[j], columns + row * kPanelWidth + j * kLanes, sizeof(Floats));
    }
  };
  load_row(dims);
#pragma GCC unroll 12
  for (size_t i = 0; i < kGroup * kVectors; ++i) {
    scores[i / kVectors][i % kVectors] = points[i % kVectors];
  }
  for (size_t dim = 0; dim < dims; ++dim) {
    load_row(dim);
#pragma GCC unroll 12
    for (size_t i = 0; i < kGroup * kVectors; ++i) {
      scores[i / kVectors][i % kVectors] +=
          points[i % kVectors] * factors[dim * kGroup + i / kVectors];
    }
  }
  passed = Flags{};
#pragma GCC unroll 12
  for (size_t i = 0; i < kGroup * kVectors; ++i) {
    passed |= (scores[i / kVectors][i % kVectors] <= bars[i / kVectors]) & (1 << i);
  }
}

SCPIPE_VECTORISED void search_tile(const SearchTiles& job, const Tile& tile, TileQueries& own) {
  const size_t dims = job.panels.dims;
  const size_t end = size_t{tile.first_panel + tile.panels} * kPanelWidth;
  for (size_t slot = size_t{tile.first_panel} * kPanelWidth; slot < end;
       slot += kVectors * kLanes) {
    if (job.panels.positions[slot] == kNoPoint) continue;  // the rest of its panel is empty too
    for (size_t first = 0; first < own.groups * kGroup; first += kGroup) {
      Flags passed;
      screen(job.panels.column(slot), dims, &own.factors[first * dims], &own.bars[first], passed);
      std::array<uint64_t, kLanes / 2> words;  // two lanes each
      std::memcpy(words.data(), &passed, sizeof(passed));
      if ((words[0] | words[1] | words[2] | words[3]) == 0) continue;
      for (size_t half = 0; half < 2; ++half) {
        // Each 16 bits are one lane's.
        for (uint64_t bits = words[2 * half] | words[2 * half + 1] << 16; bits != 0;
             bits &= bits - 1) {
          const size_t bit = std::countr_zero(bits);
          const size_t lane = 4 * half + bit / 32 + bit / 16 % 2 * 2;
          const size_t place = first + bit % 16 / kVectors;
          const uint32_t query = job.query(tile, static_cast<uint32_t>(place));
          offer(job.panels, slot + bit % kVectors * kLanes + lane, job.queries, query);
          own.bars[place] = job.queries.bar(query);
        }
      }
    }
  }
}

}  // namespace

void SearchTiles::on_cpu(int threads) const {
  parallel_for(count, threads, [&](size_t index, int) {
    TileQueries own(*this, tiles[index]);
    search_tile(*this, tiles[index], own);
  });
}

}  // namespace scpipe::neighbors
