#include <algorithm>
#include <array>
#include <vector>

#include "core/parallel.hpp"
#include "core/range.hpp"
#include "core/simd.hpp"
#include "kernels/graph/layout.hpp"

namespace scpipe::graph {
namespace {

constexpr size_t kCellsInABatch = 2048;
constexpr size_t kLanes = 32;

using Lanes = std::array<float, kLanes>;

// Follows one spring for each of several cells, which lie side by side for the vector unit.
template <int kDims>
class Followers {
 public:
  explicit Followers(const LayoutRound& round) : round_(round) {}

  void follow(const std::array<int64_t, kLanes>& springs) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const Spring& spring = round_.springs[springs[lane]];
      cells_[lane] = spring.cell;
      draws_[lane] = random_bits(round_.key, springs[lane]);
      load(here_, lane, round_.after, spring.cell);
      load(neighbours_, lane, round_.before, spring.neighbour);
    }
    attract();
    for (int32_t sample = 0; sample < round_.forces.negative_samples; ++sample) repel();
    attract();
    for (size_t lane = 0; lane < kLanes; ++lane) {
      for (int dim = 0; dim < dims(); ++dim) {
        round_.after[cells_[lane] * dims() + dim] = here_[dim][lane];
      }
    }
  }

 private:
  using Positions = std::array<Lanes, (kDims > 0 ? kDims : kMostLayoutDims)>;

  int dims() const { return kDims > 0 ? kDims : round_.dims; }

  void load(Positions& to, size_t lane, const float* from, size_t cell) const {
    for (int dim = 0; dim < dims(); ++dim) to[dim][lane] = from[cell * dims() + dim];
  }

  // Away from `there`, by factor_of(squared distance).
  template <typename FactorOf>
  void move(const Positions& there, FactorOf factor_of) {
    Lanes factors;
    factors.fill(Forces::kLeastSquare);
    for (int dim = 0; dim < dims(); ++dim) {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const float apart = here_[dim][lane] - there[dim][lane];
        factors[lane] += apart * apart;
      }
    }
    for (float& factor : factors) factor = factor_of(factor);
    for (int dim = 0; dim < dims(); ++dim) {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const float apart = here_[dim][lane] - there[dim][lane];
        here_[dim][lane] += round_.step * Forces::clipped(factors[lane] * apart);
      }
    }
  }

  void attract() {
    move(neighbours_, [forces = round_.forces](float squared) { return -forces.pull(squared); });
  }

  void repel() {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const size_t other = draw_cell(draws_[lane], round_.cells);
      load(strangers_, lane, round_.before, other);
      if (other == cells_[lane]) [[unlikely]] {
        for (int dim = 0; dim < dims(); ++dim) strangers_[dim][lane] = here_[dim][lane];
      }
    }
    move(strangers_, [forces = round_.forces](float squared) { return forces.push(squared); });
  }

  alignas(64) Positions here_, neighbours_, strangers_;
  std::array<size_t, kLanes> cells_;
  std::array<uint64_t, kLanes> draws_;
  const LayoutRound round_;
};

// In waves: each cell's first due spring, then the second of those that have one, and so on.
template <int kDims>
void follow_batch(const LayoutRound& round, size_t first, size_t end) {
  std::copy(round.before + first * round.dims, round.before + end * round.dims,
            round.after + first * round.dims);
  std::vector<int64_t> due(round.offsets[end] - round.offsets[first]);
  size_t count = 0;
  for (int64_t spring = round.offsets[first], last = round.offsets[end]; spring < last; ++spring) {
    due[count] = spring;
    count += round.springs[spring].is_due(round.epoch) ? 1 : 0;
  }
  const auto continues = [&](size_t place) {
    return round.springs[due[place]].cell == round.springs[due[place - 1]].cell;
  };
  std::vector<size_t> wave(count);
  size_t size = std::min<size_t>(count, 1);
  for (size_t place = 1; place < count; ++place) {
    wave[size] = place;
    size += continues(place) ? 0 : 1;
  }

  Followers<kDims> followers(round);
  while (size > 0) {
    for (size_t start = 0; start < size; start += kLanes) {
      std::array<int64_t, kLanes> springs;
      for (size_t lane = 0; lane < kLanes; ++lane) {
        springs[lane] = due[wave[std::min(start + lane, size - 1)]];  // spare lanes repeat the last
      }
      followers.follow(springs);
    }
    size_t kept = 0;
    for (size_t member = 0; member < size && wave[member] + 1 < count; ++member) {
      wave[kept] = wave[member] + 1;
      kept += continues(wave[kept]) ? 1 : 0;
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
