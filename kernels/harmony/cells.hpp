#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/math/element_maths.hpp"

// What Harmony keeps of a rank's cells, and the maths for one of them. Both back ends compile this.
//
// Each batch key has levels, which are numbered across the keys. A batch is a combination of one
// level of each key.
namespace scpipe::harmony {

// Rows of clusters, and the effects' rows of dimensions, are padded to a multiple of this.
constexpr int32_t kPadding = 16;
constexpr int32_t kRunCells = 128;
// So many products of a weight and a coordinate add up exactly in a double.
constexpr int32_t kPieceCells = 1024;
constexpr int kMostWeightBits = 20;
constexpr int kMostCoordinateBits = 21;
// What each cell's part of the objective is counted in.
constexpr double kCostUnit = 0x1p-24;

// Consecutive cells of one batch.
struct Run {
  uint32_t first = 0;
  int32_t count = 0;
  int32_t batch = 0;
};

// In a back end's memory, in order of batch.
struct Cells {
  size_t count = 0;
  int32_t dims = 0, padded_dims = 0;
  int32_t clusters = 0, padded_clusters = 0;
  int32_t keys = 0;
  // Powers of two. Weights and coordinates are rounded to whole numbers after scaling, so that
  // their sums don't depend on which cells a rank or a thread holds.
  float whole_weight = 1, coordinate_scale = 1;

  const float* original = nullptr;  // count x dims
  float* corrected = nullptr;
  // count x padded_clusters: each cell's affinities to the clusters, and later its weights in them.
  float* affinities = nullptr;
  const int32_t* batch_of_cell = nullptr;
  const int32_t* levels_of_batch = nullptr;  // `keys` for each

  SCPIPE_SHARED size_t level(int32_t batch, int32_t key) const {
    return levels_of_batch[static_cast<size_t>(batch) * keys + key];
  }
  SCPIPE_SHARED float* row(size_t cell) const { return affinities + cell * padded_clusters; }
};

// Sets the affinities from the corrected coordinates, with 1 for the nearest cluster.
struct Measure {
  Cells cells;
  // dims x padded_clusters, of unit length. The padding repeats the first.
  const float* centres = nullptr;
  float sigma = 1;
  int64_t* cost = nullptr;  // gets the squared distances to the nearest centres
};

// Shares cells out among the clusters, in proportion to affinity times penalty.
struct Share {
  Cells cells;
  const Run* runs = nullptr;
  size_t run_count = 0;
  const float* penalties = nullptr;  // levels x padded_clusters
  // The weights are added to these sums, of the same shape, or else they replace the affinities.
  int64_t* sums = nullptr;
  int64_t* cost = nullptr;  // with `sums`: gets the logarithm of each cell's total

  SCPIPE_SHARED float penalty(int32_t batch, int32_t cluster) const {
    float product = 1;
    for (int32_t key = 0; key < cells.keys; ++key) {
      product *= penalties[cells.level(batch, key) * cells.padded_clusters + cluster];
    }
    return product;
  }
};

// Adds up the weights, and the original coordinates times the weights.
struct Weigh {
  Cells cells;
  const Run* pieces = nullptr;
  size_t piece_count = 0;
  int64_t* weights = nullptr;  // batches x padded_clusters
  int64_t* moments = nullptr;  // levels x dims x padded_clusters
};

// Takes the weighted effects of each cell's levels off its original coordinates.
struct Correct {
  Cells cells;
  const Run* pieces = nullptr;
  size_t piece_count = 0;
  const float* effects = nullptr;  // levels x clusters x padded_dims, for one unit of weight
};

// The same four, tuned for CPUs. Those for any back end are in kernels/harmony/grid_kernels.hpp.
void run_on_cpu(const Measure& job, int threads);
void run_on_cpu(const Share& job, int threads);
void run_on_cpu(const Weigh& job, int threads);
void run_on_cpu(const Correct& job, int threads);

// For sizes below 2^22.
SCPIPE_SHARED float rounded(float value) {
  return (value + 0x1.8p23F) - 0x1.8p23F;
}

SCPIPE_SHARED int64_t in_cost_units(float cost) {
  return static_cast<int64_t>(cost / kCostUnit);
}

// e^x for x <= 0, and 0 where that nears underflow. It has no call, so that loops vectorise.
SCPIPE_SHARED float decay(float x) {
  const float bounded = x < -80 ? -80 : x;
  const float halvings = rounded(bounded * 1.442695041F);
  const float r = (bounded - halvings * 0.693359375F) + halvings * 2.12194440e-4F;
  const float series =
      1 + r * (1 + r * (1.0F / 2 + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r / 720)))));
  const auto power = same_bits<float>((static_cast<int32_t>(halvings) + 127) << 23);
  return x < -80 ? 0 : series * power;
}

// 0 for a cell at the origin, which is then equally far from all centres.
SCPIPE_SHARED float inverse_length(const float* coordinates, int32_t dims) {
  double squares = 0;
  for (int32_t dim = 0; dim < dims; ++dim) squares += double{coordinates[dim]} * coordinates[dim];
  return squares > 1e-60 ? static_cast<float>(1 / ::sqrt(squares)) : 0;
}

}  // namespace scpipe::harmony
