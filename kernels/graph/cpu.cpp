#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/parallel.hpp"
#include "core/range.hpp"
#include "core/simd.hpp"
#include "kernels/graph/layout.hpp"

namespace scpipe::graph {
namespace {

constexpr size_t kMostLanes = 256;
constexpr size_t kVector = 16;

// Follows one spring for each of several cells, which lie side by side for the vector unit. Each
// step is a loop of its own: a force is too long a chain for the processor to overlap.
template <int kDims>
class Followers {
 public:
  Followers(const LayoutRound& round, uint64_t draws)
      : round_(round), draws_(draws), draws_ahead_(draws), positions_(3 * dims() * kMostLanes) {
    for (size_t i = 0; i < kMostLanes / kVector; ++i) draw_cell(draws_ahead_, round.cells);
  }

  void follow(size_t first_cell, std::span<const Spring* const> leads) {
    lanes_ = divide_up(leads.size(), kVector) * kVector;
    float* __restrict here = of(kHere);
    float* __restrict there = of(kNeighbours);
    for (size_t lane = 0; lane < leads.size(); ++lane) {
      const size_t cell = cells_[lane] = first_cell + leads[lane]->cell_in_batch();
      const size_t neighbour = leads[lane]->neighbour;
      for (size_t dim = 0; dim < dims(); ++dim) {
        here[dim * kMostLanes + lane] = round_.after[cell * dims() + dim];
        there[dim * kMostLanes + lane] = round_.before[neighbour * dims() + dim];
      }
    }
    move<true>();
    for (int32_t sample = 0; sample < round_.forces.negative_samples; ++sample) {
      draw_strangers();
      move<false>();
    }
    move<true>();
    here = of(kHere);
    for (size_t lane = 0; lane < leads.size(); ++lane) {
      for (size_t dim = 0; dim < dims(); ++dim) {
        round_.after[cells_[lane] * dims() + dim] = here[dim * kMostLanes + lane];
      }
    }
  }

 private:
  static constexpr size_t kHere = 0, kNeighbours = 1, kStrangers = 2;

  size_t dims() const { return kDims > 0 ? kDims : round_.dims; }
  float* of(size_t whose) { return &positions_[whose * dims() * kMostLanes]; }

  void draw_strangers() {
    float* __restrict to = of(kStrangers);
    for (size_t first = 0; first < lanes_; first += kVector) {
      const size_t drawn = draw_cell(draws_, round_.cells);
      const float* soon = round_.before + draw_cell(draws_ahead_, round_.cells) * dims();
      for (size_t line = 0; line < 3; ++line) __builtin_prefetch(soon + line * kVector);
      const auto load = [&](const auto& cell_of) {
        for (size_t i = 0; i < kVector; ++i) {
          strangers_[first + i] = static_cast<uint32_t>(cell_of(i));
          for (size_t dim = 0; dim < dims(); ++dim) {
            to[dim * kMostLanes + first + i] = round_.before[cell_of(i) * dims() + dim];
          }
        }
      };
      if (drawn + kVector <= round_.cells) [[likely]] {
        load([&](size_t i) { return drawn + i; });
      } else {
        load([&](size_t i) { return (drawn + i) % round_.cells; });
      }
    }
  }

  template <bool kAttracts>
  void move() {
    const Forces forces = round_.forces;
    const float step = round_.step;
    const size_t lanes = lanes_ / kVector * kVector;
    float* __restrict here = of(kHere);
    const float* __restrict there = of(kAttracts ? kNeighbours : kStrangers);
    alignas(64) std::array<float, kMostLanes> squares, factors;
    for (size_t lane = 0; lane < lanes; ++lane) {
      float sum = Forces::kLeastSquare;
      for (size_t at = lane; at < lane + dims() * kMostLanes; at += kMostLanes) {
        sum += (here[at] - there[at]) * (here[at] - there[at]);
      }
      squares[lane] = sum;
    }
    for (size_t lane = 0; lane < lanes; ++lane) factors[lane] = rough_log2(squares[lane]);
    for (size_t lane = 0; lane < lanes; ++lane) factors[lane] = forces.unlikeness(factors[lane]);
    for (size_t lane = 0; lane < lanes; ++lane) {
      if constexpr (kAttracts) {
        factors[lane] = -forces.pull(squares[lane], factors[lane]);
      } else {
        const float push = forces.push(squares[lane], factors[lane]);
        factors[lane] = strangers_[lane] == cells_[lane] ? 0 : push;
      }
    }
    for (size_t first = 0; first < dims() * kMostLanes; first += kMostLanes) {
      for (size_t lane = 0; lane < lanes; ++lane) {
        const float apart = here[first + lane] - there[first + lane];
        here[first + lane] += step * forces.clipped(factors[lane] * apart);
      }
    }
  }

  const LayoutRound round_;
  uint64_t draws_, draws_ahead_;
  size_t lanes_ = 0;  // spare ones move what an earlier call left, to no effect
  std::vector<float> positions_;
  std::array<uint32_t, kMostLanes> cells_{}, strangers_{};
};

// In waves: each cell's first due spring, then the second of those that have one, and so on.
template <int kDims>
void follow_batch(const LayoutRound& round, size_t first, size_t end) {
  std::copy(round.before + first * round.dims, round.before + end * round.dims,
            round.after + first * round.dims);
  const std::span springs(round.springs + round.offsets[first], round.springs + round.offsets[end]);
  const auto due = std::make_unique_for_overwrite<Spring[]>(springs.size() + 1);
  Spring* last = due.get();
  for (const uint32_t epoch = round.epoch; const Spring& spring : springs) {
    __builtin_prefetch(&spring + 128);
    *last = spring;
    last += spring.is_due(epoch) ? 1 : 0;
  }

  std::array<const Spring*, kCellsInABatch + 1> wave;
  size_t size = 0;
  uint32_t cell = kCellsInABatch;
  for (const Spring* spring = due.get(); spring < last; ++spring) {
    __builtin_prefetch(round.before + static_cast<size_t>(spring->neighbour) * round.dims, 0, 2);
    wave[size] = spring;
    size += std::exchange(cell, spring->cell_in_batch()) != spring->cell_in_batch() ? 1 : 0;
  }
  *last = Spring::of(cell + 1, 0, 0);  // of another cell

  Followers<kDims> followers(round, random_bits(round.key, first));
  while (size > 0) {
    for (size_t start = 0; start < size; start += kMostLanes) {
      followers.follow(first, std::span(wave).subspan(start, std::min(kMostLanes, size - start)));
    }
    size_t kept = 0;
    for (const Spring* lead : std::span(wave).first(size)) {
      wave[kept] = lead + 1;
      kept += lead[1].cell_in_batch() == lead->cell_in_batch() ? 1 : 0;
    }
    size = kept;
  }
}

SCPIPE_VECTORISED void follow_springs(const LayoutRound& round, size_t first, size_t end) {
  if (round.dims == 2) return follow_batch<2>(round, first, end);
  follow_batch<0>(round, first, end);
}

}  // namespace

void LayoutRound::on_cpu(int threads) const {
  parallel_for(divide_up<size_t>(cells, kCellsInABatch), threads, [&](size_t batch, int) {
    const size_t first = batch * kCellsInABatch;
    follow_springs(*this, first, std::min<size_t>(first + kCellsInABatch, cells));
  });
}

}  // namespace scpipe::graph
