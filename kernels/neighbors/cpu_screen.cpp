// The screen of kernels/neighbors/tiles.hpp, with twelve vectors of scores in registers. No result
// depends on its rounding, so this file alone may fuse multiplications and additions.

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cstring>
#include <vector>

#include "core/parallel.hpp"
#include "core/range.hpp"
#include "kernels/neighbors/tiles.hpp"

namespace scpipe::neighbors {
namespace {

constexpr size_t kScores = 12;
// So many of a query's factors lie together.
constexpr size_t kRun = 56;

// A panel has a row for each dimension, and a last one with which the scores start; that is
// infinite in a slot without a point.
float* panel_at(const Panels& panels, size_t index) {
  return reinterpret_cast<float*>(panels.values) + index * (panels.space.dims + 1) * kPanelWidth;
}

template <typename T, size_t kLanes>
struct Vector {
  using Type __attribute__((vector_size(kLanes * sizeof(T)))) = T;
};

template <size_t kLanes>
class Screen {
 public:
  // The queries are filled up to whole groups with ones that no point passes.
  Screen(const SearchTiles& job, const Tile& tile)
      : job_(job), tile_(tile), dims_(job.panels.space.dims) {
    factors_.resize(divide_up<size_t>(tile.queries, kGroup) * group_size());
    bars_.fill(-INFINITY);
    for (uint32_t place = 0; place < tile.queries; ++place) {
      const uint32_t query = job.query(tile, place);
      const float* row = job.queries.row(query, job.panels.space.dims);
      float* to = &factors_[place / kGroup * group_size() + place % kGroup * kRun];
      const float* centre = job.panels.space.centre;
      float square = 0;
      for (size_t first = 0; first < dims_; first += kRun, to += kGroup * kRun) {
        const size_t run = std::min(kRun, dims_ - first);
#pragma omp simd reduction(+ : square)
        for (size_t i = 0; i < run; ++i) {
          const float centred = row[first + i] - centre[first + i];
          to[i] = -2 * centred;
          square += centred * centred;
        }
      }
      offsets_[place] = square * (1 - rounding(job.panels.space.dims));
      firsts_[place] = job.queries.best(query);
      ends_[place] = firsts_[place] + job.queries.counts[query];
      set_bar(place);
    }
  }

  void run() {
    const uint32_t end = tile_.first_panel + tile_.panels;
    for (uint32_t panel = tile_.first_panel; panel < end; ++panel) {
      for (size_t first = 0; first < tile_.queries; first += kGroup) meet(panel, first);
    }
    for (uint32_t place = 0; place < tile_.queries; ++place) {
      job_.queries.counts[job_.query(tile_, place)] = count(place);
    }
  }

 private:
  static constexpr size_t kVectors = kPanelWidth / kLanes;
  static constexpr size_t kGroup = kScores / kVectors;
  static_assert(kCpuTileQueries % kGroup == 0);
  using Floats = typename Vector<float, kLanes>::Type;
  using Flags = typename Vector<int32_t, kLanes>::Type;
  using ShortFlags = typename Vector<int16_t, kLanes>::Type;

  size_t group_size() const {
    return divide_up(dims_, kRun) * kGroup * kRun;
  }
  uint32_t count(size_t place) const {
    return static_cast<uint32_t>(ends_[place] - firsts_[place]);
  }

  void set_bar(uint32_t place) {
    const float worst = job_.queries.worst[job_.query(tile_, place)];
    bars_[place] = worst * (1 + rounding(job_.panels.space.dims)) - offsets_[place] + FLT_MIN;
  }

  // Sets bit (query * kVectors + vector) of a lane where that pair passes.
  void score(const float* panel, size_t first, Flags& passed) const {
    Floats scores[kScores];  // std::array would drop the vector attribute
    Floats points[kVectors];
    const auto load_row = [&](size_t row) {
#pragma GCC unroll 4
      for (size_t j = 0; j < kVectors; ++j) {
        std::memcpy(&points[j], panel + row * kPanelWidth + j * kLanes, sizeof(Floats));
      }
    };
    load_row(dims_);
#pragma GCC unroll 12
    for (size_t i = 0; i < kScores; ++i) scores[i] = points[i % kVectors];
    const float* factors = &factors_[first / kGroup * group_size()];
    for (size_t start = 0; start < dims_; start += kRun, factors += kGroup * kRun) {
      for (size_t dim = 0, run = std::min(kRun, dims_ - start); dim < run; ++dim) {
        load_row(start + dim);
#pragma GCC unroll 12
        for (size_t i = 0; i < kScores; ++i) {
          scores[i] += points[i % kVectors] * factors[i / kVectors * kRun + dim];
        }
      }
    }
    passed = Flags{};
#pragma GCC unroll 12
    for (size_t i = 0; i < kScores; ++i) {
      passed |= (scores[i] < bars_[first + i / kVectors]) & (1 << i);
    }
  }

  void meet(uint32_t panel, size_t first) {
    Flags passed;
    score(panel_at(job_.panels, panel), first, passed);
    const auto narrow = __builtin_convertvector(passed, ShortFlags);
    std::array<uint64_t, kLanes / 4> words;  // four lanes each
    std::memcpy(words.data(), &narrow, sizeof(narrow));
    uint64_t any = 0;
    for (const uint64_t word : words) any |= word;
    if (any == 0) return;
    for (size_t word = 0; word < words.size(); ++word) {
      for (uint64_t bits = words[word]; bits != 0; bits &= bits - 1) {
        const size_t bit = std::countr_zero(bits);
        *ends_[first + bit % 16 / kVectors]++ =
            size_t{panel} * kPanelWidth + bit % kVectors * kLanes + 4 * word + bit / 16;
      }
    }
    for (auto place = static_cast<uint32_t>(first); place < first + kGroup; ++place) {
      if (count(place) < job_.queries.full) continue;
      keep_nearest(job_.panels, job_.queries, job_.query(tile_, place), count(place));
      ends_[place] = firsts_[place] + job_.queries.k;
      set_bar(place);
    }
  }

  const SearchTiles& job_;
  const Tile tile_;
  const size_t dims_;
  std::vector<float> factors_;  // groups x runs x kGroup x kRun
  std::array<float, kCpuTileQueries> offsets_{}, bars_{};
  std::array<uint64_t*, kCpuTileQueries> firsts_{}, ends_{};
};

#ifdef __x86_64__
__attribute__((target("avx512f,fma"), flatten)) void screen_with_avx512(const SearchTiles& job,
                                                                        const Tile& tile) {
  Screen<16>(job, tile).run();
}

__attribute__((target("avx2,fma"), flatten)) void screen_with_avx2(const SearchTiles& job,
                                                                   const Tile& tile) {
  Screen<8>(job, tile).run();
}
#endif

}  // namespace

void FillPanels::on_cpu(int threads) const {
  const Space& space = panels.space;
  constexpr size_t kGrain = 4096;
  parallel_for(divide_up(slots, kGrain), threads, [&](size_t part, int) {
    for (size_t slot = part * kGrain; slot < std::min(slots, (part + 1) * kGrain); ++slot) {
      const uint32_t position = panels.positions[slot];
      float* column = panel_at(panels, slot / kPanelWidth) + slot % kPanelWidth;
      float square = 0;
      for (int32_t dim = 0; dim < space.dims; ++dim, column += kPanelWidth) {
        *column = position == kNoPoint ? 0 : space.row(position)[dim] - space.centre[dim];
        square += *column * *column;
      }
      *column = position == kNoPoint ? INFINITY : square * (1 - rounding(space.dims));
    }
  });
}

void SearchTiles::on_cpu(int threads) const {
  parallel_for(count, threads, [&](size_t index, int) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return screen_with_avx512(*this, tiles[index]);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
      return screen_with_avx2(*this, tiles[index]);
#endif
    Screen<4>(*this, tiles[index]).run();
  });
}

}  // namespace scpipe::neighbors
