#pragma once

#include "kernels/harmony/cells.hpp"
#include "kernels/math/atomics.hpp"

// The jobs of kernels/harmony/cells.hpp as Grid kernels. Neighbouring indices take neighbouring
// clusters or dimensions, and a sum over a run of cells stays in a register until its end.
namespace scpipe::harmony {

// Measure, first: for each cell and padded cluster.
struct DotWithCentres {
  Measure job;

  SCPIPE_SHARED void operator()(size_t index) const {
    const Cells& cells = job.cells;
    const float* coordinates = cells.corrected + index / cells.padded_clusters * cells.dims;
    const float* centre = job.centres + index % cells.padded_clusters;
    float sum = 0;
    for (int32_t dim = 0; dim < cells.dims; ++dim, centre += cells.padded_clusters) {
      sum += coordinates[dim] * *centre;
    }
    cells.affinities[index] = sum;
  }
};

// Measure, second: for each cell.
struct DotsToAffinities {
  Measure job;

  SCPIPE_SHARED void operator()(size_t cell) const {
    const Cells& cells = job.cells;
    float* row = cells.row(cell);
    float best = row[0];
    for (int32_t cluster = 1; cluster < cells.clusters; ++cluster) {
      best = row[cluster] > best ? row[cluster] : best;
    }
    const float inverse = inverse_length(cells.corrected + cell * cells.dims, cells.dims);
    const float steepness = 2 / job.sigma;
    for (int32_t cluster = 0; cluster < cells.padded_clusters; ++cluster) {
      row[cluster] =
          cluster < cells.clusters ? decay((row[cluster] - best) * inverse * steepness) : 0;
    }
    atomic::add(job.cost, in_cost_units(2 - 2 * best * inverse));
  }
};

// Share, first: kRunCells for each run.
struct TotalAffinities {
  Share job;
  float* totals = nullptr;  // for each cell

  SCPIPE_SHARED void operator()(size_t index) const {
    const Run run = job.runs[index / kRunCells];
    if (static_cast<int32_t>(index % kRunCells) >= run.count) return;
    const size_t cell = run.first + index % kRunCells;
    const float* row = job.cells.row(cell);
    float total = 0;
    for (int32_t cluster = 0; cluster < job.cells.clusters; ++cluster) {
      total += row[cluster] * job.penalty(run.batch, cluster);
    }
    totals[cell] = total;
  }
};

// Share, second: for each run, one for each cluster and one for the cost.
struct SumWeights {
  Share job;
  const float* totals = nullptr;

  SCPIPE_SHARED void operator()(size_t index) const {
    const Cells& cells = job.cells;
    const Run run = job.runs[index / (cells.clusters + 1)];
    const auto cluster = static_cast<int32_t>(index % (cells.clusters + 1));
    const size_t end = size_t{run.first} + run.count;
    int64_t sum = 0;
    if (cluster == cells.clusters) {
      if (job.sums == nullptr) return;
      for (size_t cell = run.first; cell < end; ++cell) sum += in_cost_units(::logf(totals[cell]));
      atomic::add(job.cost, sum);
      return;
    }
    const float penalty = job.penalty(run.batch, cluster);
    for (size_t cell = run.first; cell < end; ++cell) {
      float& affinity = cells.row(cell)[cluster];
      const float weight = rounded(affinity * penalty * (cells.whole_weight / totals[cell]));
      if (job.sums == nullptr) affinity = weight;
      sum += static_cast<int32_t>(weight);
    }
    for (int32_t key = 0; job.sums != nullptr && sum != 0 && key < cells.keys; ++key) {
      atomic::add(job.sums + cells.level(run.batch, key) * cells.padded_clusters + cluster, sum);
    }
  }
};

// Weigh: for each piece, each dimension and one more for the weights alone, and each cluster.
struct SumMoments {
  Weigh job;

  SCPIPE_SHARED void operator()(size_t index) const {
    const Cells& cells = job.cells;
    const size_t cluster = index % cells.clusters;
    const auto dim = static_cast<int32_t>(index / cells.clusters % (cells.dims + 1));
    const Run piece = job.pieces[index / cells.clusters / (cells.dims + 1)];
    int64_t sum = 0;
    for (size_t cell = piece.first; cell < size_t{piece.first} + piece.count; ++cell) {
      const float coordinate =
          dim == cells.dims
              ? 1
              : rounded(cells.original[cell * cells.dims + dim] * cells.coordinate_scale);
      sum += int64_t{static_cast<int32_t>(cells.row(cell)[cluster])} *
             static_cast<int32_t>(coordinate);
    }
    if (dim == cells.dims) {
      atomic::add(job.weights + static_cast<size_t>(piece.batch) * cells.padded_clusters + cluster,
                  sum);
      return;
    }
    for (int32_t key = 0; key < cells.keys; ++key) {
      const size_t row = cells.level(piece.batch, key) * cells.dims + dim;
      atomic::add(job.moments + row * cells.padded_clusters + cluster, sum);
    }
  }
};

// For each cell and dimension: into the sorted order, or back.
struct MoveCells {
  const float* from;
  float* to;
  const uint32_t* order;
  size_t dims;
  bool goes_back;

  SCPIPE_SHARED void operator()(size_t index) const {
    const size_t unsorted = order[index / dims] * dims + index % dims;
    to[goes_back ? unsorted : index] = from[goes_back ? index : unsorted];
  }
};

// Correct: for each cell and dimension.
struct SubtractEffects {
  Correct job;

  SCPIPE_SHARED void operator()(size_t index) const {
    const Cells& cells = job.cells;
    const size_t cell = index / cells.dims;
    const float* weights = cells.row(cell);
    float sum = 0;
    for (int32_t key = 0; key < cells.keys; ++key) {
      const size_t level = cells.level(cells.batch_of_cell[cell], key);
      const float* effect =
          job.effects + level * cells.clusters * cells.padded_dims + index % cells.dims;
      for (int32_t cluster = 0; cluster < cells.clusters; ++cluster, effect += cells.padded_dims) {
        sum += weights[cluster] * *effect;
      }
    }
    cells.corrected[index] = cells.original[index] - sum;
  }
};

}  // namespace scpipe::harmony
