// Harmony's kernels. A cell's result never depends on its place in a tile, as it might with BLAS.
#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "core/parallel.hpp"
#include "core/range.hpp"
#include "core/simd.hpp"
#include "kernels/harmony/cells.hpp"
#include "kernels/math/atomics.hpp"

namespace scpipe::harmony {
namespace {

constexpr size_t kTileRows = 6;
constexpr size_t kCellsAtOnce = 10 * kTileRows;

template <typename T>
struct Strided {
  const T* values;
  size_t rows, columns;
  size_t row_step, column_step;
};

// out += a b, where `b` and `out` have rows of `width`, a multiple of kPadding.
template <typename T>
void add_product(Strided<T> a, const T* __restrict b, size_t width, T* __restrict out) {
  constexpr size_t kLanes = 64 / sizeof(T);
  for (size_t left = 0; left < width; left += kLanes) {
    for (size_t top = 0; top < a.rows; top += kTileRows) {
      std::array<const T*, kTileRows> rows{};
      for (size_t i = 0; i < kTileRows; ++i) {
        rows[i] = a.values + std::min(top + i, a.rows - 1) * a.row_step;
      }
      std::array<std::array<T, kLanes>, kTileRows> sums{};
      for (size_t inner = 0; inner < a.columns; ++inner) {
#pragma GCC unroll 6
        for (size_t i = 0; i < kTileRows; ++i) {
          const T factor = rows[i][inner * a.column_step];
#pragma GCC unroll 4
          for (size_t lane = 0; lane < kLanes; ++lane) {
            sums[i][lane] += factor * b[inner * width + left + lane];
          }
        }
      }
      for (size_t i = 0; i < kTileRows && top + i < a.rows; ++i) {
        for (size_t lane = 0; lane < kLanes; ++lane) {
          out[(top + i) * width + left + lane] += sums[i][lane];
        }
      }
    }
  }
}

// Combines term(0) to term(width - 1), in the same order on every vector unit.
template <typename Term, typename Combine>
float combined(size_t width, const Term& term, const Combine& combine) {
  std::array<float, kPadding> chains{};
  for (size_t i = 0; i < kPadding; ++i) chains[i] = term(i);
  for (size_t first = kPadding; first < width; first += kPadding) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kPadding; ++i) chains[i] = combine(chains[i], term(first + i));
  }
  for (size_t i = 0; i < 4; ++i) {
    chains[i] = combine(combine(chains[i], chains[i + 4]), combine(chains[i + 8], chains[i + 12]));
  }
  return combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
}

template <typename T>
void add_to_shared(const T* terms, size_t count, int64_t* sums) {
  for (size_t i = 0; i < count; ++i) {
    if (terms[i] != 0) atomic::add(sums + i, static_cast<int64_t>(terms[i]));
  }
}

SCPIPE_VECTORISED void measure(const Measure job, size_t first, size_t count) {
  const Cells& cells = job.cells;
  const size_t dims = cells.dims;
  const size_t width = cells.padded_clusters;
  std::fill_n(cells.row(first), count * width, 0.0F);
  add_product<float>({cells.corrected + first * dims, count, dims, dims, 1}, job.centres, width,
                     cells.row(first));
  const float steepness = 2 / job.sigma;
  int64_t cost = 0;
  for (size_t cell = first; cell < first + count; ++cell) {
    float* row = cells.row(cell);
    const float best = combined(
        width, [row](size_t i) { return row[i]; }, [](float a, float b) { return a > b ? a : b; });
    const float inverse = inverse_length(cells.corrected + cell * dims, cells.dims);
    for (size_t i = 0; i < width; ++i) row[i] = decay((row[i] - best) * inverse * steepness);
    std::fill(row + cells.clusters, row + width, 0.0F);
    cost += in_cost_units(2 - 2 * best * inverse);
  }
  atomic::add(job.cost, cost);
}

SCPIPE_VECTORISED void share(const Share job, Run run, float* __restrict penalties,
                             int32_t* __restrict sums) {
  const Cells& cells = job.cells;
  const size_t width = cells.padded_clusters;
  std::fill_n(penalties, width, 1.0F);
  std::fill_n(sums, width, 0);
  for (int32_t key = 0; key < cells.keys; ++key) {
    const float* of_level = job.penalties + cells.level(run.batch, key) * width;
    for (size_t i = 0; i < width; ++i) penalties[i] *= of_level[i];
  }
  int64_t cost = 0;
  for (size_t cell = run.first; cell < size_t{run.first} + run.count; ++cell) {
    float* __restrict row = cells.row(cell);
    const float total = combined(
        width, [row, penalties](size_t i) { return row[i] * penalties[i]; }, std::plus());
    const float scale = cells.whole_weight / total;
    if (job.sums == nullptr) {
      for (size_t i = 0; i < width; ++i) row[i] = rounded(row[i] * penalties[i] * scale);
      continue;
    }
    for (size_t i = 0; i < width; ++i) {
      sums[i] += static_cast<int32_t>(rounded(row[i] * penalties[i] * scale));
    }
    cost += in_cost_units(::logf(total));
  }
  if (job.sums == nullptr) return;
  atomic::add(job.cost, cost);
  for (int32_t key = 0; key < cells.keys; ++key) {
    add_to_shared(sums, width, job.sums + cells.level(run.batch, key) * width);
  }
}

// All terms are whole numbers, and their sums are exact.
SCPIPE_VECTORISED void weigh(const Weigh job, Run piece) {
  const Cells& cells = job.cells;
  const size_t dims = cells.dims;
  const size_t width = cells.padded_clusters;
  std::vector<double> sums((dims + 1) * width);
  std::vector<double> weights(kCellsAtOnce * width);
  std::vector<double> coordinates(kCellsAtOnce * (dims + 1), 1.0);
  const size_t end = size_t{piece.first} + piece.count;
  for (size_t first = piece.first; first < end; first += kCellsAtOnce) {
    const size_t count = std::min(kCellsAtOnce, end - first);
    std::copy_n(cells.row(first), count * width, weights.begin());
    for (size_t i = 0; i < count; ++i) {
      const float* original = cells.original + (first + i) * dims;
      for (size_t dim = 0; dim < dims; ++dim) {
        coordinates[i * (dims + 1) + dim] = rounded(original[dim] * cells.coordinate_scale);
      }
    }
    add_product<double>({coordinates.data(), dims + 1, count, 1, dims + 1}, weights.data(), width,
                        sums.data());
  }
  add_to_shared(&sums[dims * width], width, job.weights + piece.batch * width);
  for (int32_t key = 0; key < cells.keys; ++key) {
    add_to_shared(sums.data(), dims * width,
                  job.moments + cells.level(piece.batch, key) * dims * width);
  }
}

SCPIPE_VECTORISED void correct(const Correct job, Run piece) {
  const Cells& cells = job.cells;
  const size_t dims = cells.dims;
  const size_t width = cells.padded_dims;
  const size_t clusters = cells.clusters;
  std::vector<float> effects(clusters * width);
  for (int32_t key = 0; key < cells.keys; ++key) {
    const float* of_level = job.effects + cells.level(piece.batch, key) * effects.size();
    for (size_t i = 0; i < effects.size(); ++i) effects[i] += of_level[i];
  }
  std::vector<float> shifts;
  const size_t end = size_t{piece.first} + piece.count;
  for (size_t first = piece.first; first < end; first += kCellsAtOnce) {
    const size_t count = std::min(kCellsAtOnce, end - first);
    shifts.assign(count * width, 0);
    add_product<float>(
        {cells.row(first), count, clusters, static_cast<size_t>(cells.padded_clusters), 1},
        effects.data(), width, shifts.data());
    for (size_t i = 0; i < count; ++i) {
      const size_t start = (first + i) * dims;
      for (size_t dim = 0; dim < dims; ++dim) {
        cells.corrected[start + dim] = cells.original[start + dim] - shifts[i * width + dim];
      }
    }
  }
}

}  // namespace

void run_on_cpu(const Measure& job, int threads) {
  parallel_for(divide_up(job.cells.count, kCellsAtOnce), threads, [&](size_t part, int) {
    const size_t first = part * kCellsAtOnce;
    measure(job, first, std::min(kCellsAtOnce, job.cells.count - first));
  });
}

void run_on_cpu(const Share& job, int threads) {
  constexpr size_t kRunsAtOnce = 8;
  parallel_for(divide_up(job.run_count, kRunsAtOnce), threads, [&](size_t part, int) {
    std::vector<float> penalties(job.cells.padded_clusters);
    std::vector<int32_t> sums(penalties.size());
    const size_t end = std::min(job.run_count, (part + 1) * kRunsAtOnce);
    for (size_t run = part * kRunsAtOnce; run < end; ++run) {
      share(job, job.runs[run], penalties.data(), sums.data());
    }
  });
}

void run_on_cpu(const Weigh& job, int threads) {
  parallel_for(job.piece_count, threads, [&](size_t piece, int) { weigh(job, job.pieces[piece]); });
}

void run_on_cpu(const Correct& job, int threads) {
  parallel_for(job.piece_count, threads,
               [&](size_t piece, int) { correct(job, job.pieces[piece]); });
}

}  // namespace scpipe::harmony
