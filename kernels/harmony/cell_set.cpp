#include "kernels/harmony/cell_set.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/backend/sort_and_scan.hpp"
#include "kernels/harmony/grid_kernels.hpp"

namespace scpipe::harmony {
namespace {

// No sum of products over all cells may outgrow 62 bits.
void choose_scales(const Shape& shape, Cells& cells) {
  const int bits = 62 - static_cast<int>(std::bit_width(static_cast<uint64_t>(shape.all_cells)));
  const int weight_bits = std::min(kMostWeightBits, bits / 2);
  const int coordinate_bits = std::min(kMostCoordinateBits, bits - weight_bits);
  const int magnitude = std::ilogb(std::max(shape.largest_coordinate, 1e-30F)) + 1;
  cells.whole_weight = std::ldexp(1.0F, weight_bits);
  cells.coordinate_scale = std::ldexp(1.0F, coordinate_bits - magnitude);
}

}  // namespace

CellSet::CellSet(const Grid& grid, const Design& design, Shape shape,
                 std::span<const float> coordinates, const Labels& labels, Kernels kernels)
    : grid_(grid),
      design_(design),
      is_tuned_(kernels == Kernels::fastest && !grid.backend().has_device()),
      cells_{.count = labels.batch.size(),
             .dims = shape.dims,
             .padded_dims = Shape::padded(shape.dims),
             .clusters = shape.clusters,
             .padded_clusters = Shape::padded(shape.clusters),
             .keys = design.keys()} {
  choose_scales(shape, cells_);
  sort_into_runs(labels, shape.blocks);

  original_ = grid.array<float>(coordinates.size());
  corrected_ = grid.array<float>(coordinates.size());
  grid.copy(corrected_.data(), coordinates.data(), coordinates.size());
  grid.run(coordinates.size(), MoveCells{corrected_.data(), original_.data(), order_.data(),
                                         static_cast<size_t>(shape.dims), false});
  grid.copy(corrected_.data(), original_.data(), original_.size());

  affinities_ = grid.array<float>(cells_.count * cells_.padded_clusters);
  totals_ = grid.array<float>(is_tuned_ ? 0 : cells_.count);
  penalties_ = grid.array<float>(size_t{1} * design.levels() * cells_.padded_clusters);
  block_sums_ = grid.array<int64_t>(penalties_.size() + 1);
  levels_of_batch_ = grid.upload(design.levels_of_batch);
  cells_.original = original_.data();
  cells_.corrected = corrected_.data();
  cells_.affinities = affinities_.data();
  cells_.batch_of_cell = batch_of_cell_.data();
  cells_.levels_of_batch = levels_of_batch_.data();
}

void CellSet::sort_into_runs(const Labels& labels, int32_t blocks) {
  std::vector<uint64_t> keys(cells_.count);
  for (size_t cell = 0; cell < keys.size(); ++cell) {
    keys[cell] = uint64_t{1} * labels.batch[cell] * blocks + labels.block[cell];
  }
  std::vector<uint32_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  const auto bits = static_cast<int>(std::bit_width(uint64_t{1} * design_.batches() * blocks));
  SortByKey{keys.data(), keys.size(), order.data(), 0, bits}.on_cpu(grid_.threads());
  order_ = grid_.upload(order);

  const auto extend = [](std::vector<Run>& runs, uint32_t cell, int32_t batch, int32_t most) {
    const bool continues = !runs.empty() && runs.back().batch == batch &&
                           runs.back().count < most &&
                           runs.back().first + runs.back().count == cell;
    if (!continues) runs.push_back({cell, 0, batch});
    ++runs.back().count;
  };
  std::vector<std::vector<Run>> runs_of_block(blocks);
  std::vector<Run> pieces;
  std::vector<int32_t> batches(keys.size());
  for (uint32_t cell = 0; cell < keys.size(); ++cell) {
    batches[cell] = static_cast<int32_t>(keys[cell] / blocks);
    extend(runs_of_block[keys[cell] % blocks], cell, batches[cell], kRunCells);
    extend(pieces, cell, batches[cell], kPieceCells);
  }
  std::vector<Run> runs;
  first_run_ = {0};
  for (const std::vector<Run>& of_block : runs_of_block) {
    runs.insert(runs.end(), of_block.begin(), of_block.end());
    first_run_.push_back(runs.size());
  }
  runs_ = grid_.upload(runs);
  pieces_ = grid_.upload(pieces);
  batch_of_cell_ = grid_.upload(batches);
}

std::vector<int64_t> CellSet::reduced(const BackendArray<int64_t>& sums) const {
  grid_.backend().all_reduce(sums.data(), sums.size(), Communicator::Reduction::sum);
  return grid_.download(sums);
}

int64_t CellSet::measure(const std::vector<float>& centres, float sigma) {
  const auto there = grid_.upload(centres);
  const auto cost = grid_.filled<int64_t>(1);
  const Measure job{cells_, there.data(), sigma, cost.data()};
  if (is_tuned_) {
    run_on_cpu(job, grid_.threads());
  } else {
    grid_.run(affinities_.size(), DotWithCentres{job});
    grid_.run(cells_.count, DotsToAffinities{job});
  }
  return reduced(cost).front();
}

void CellSet::run_share(int32_t block, const std::vector<float>& penalties, int64_t* sums) {
  grid_.copy(penalties_.data(), penalties.data(), penalties_.size());
  const Share job{cells_,
                  runs_.data() + first_run_[block],
                  first_run_[block + 1] - first_run_[block],
                  penalties_.data(),
                  sums,
                  sums == nullptr ? nullptr : sums + penalties_.size()};
  if (is_tuned_) return run_on_cpu(job, grid_.threads());
  grid_.run(job.run_count * kRunCells, TotalAffinities{job, totals_.data()});
  grid_.run(job.run_count * (cells_.clusters + 1), SumWeights{job, totals_.data()});
}

std::vector<int64_t> CellSet::share(int32_t block, const std::vector<float>& penalties) {
  grid_.fill(block_sums_.data(), block_sums_.size());
  run_share(block, penalties, block_sums_.data());
  return reduced(block_sums_);
}

void CellSet::keep_weights(int32_t block, const std::vector<float>& penalties) {
  run_share(block, penalties, nullptr);
}

std::vector<int64_t> CellSet::weigh() {
  const size_t weights = size_t{1} * design_.batches() * cells_.padded_clusters;
  const auto sums = grid_.filled<int64_t>(weights + penalties_.size() * cells_.dims);
  const Weigh job{cells_, pieces_.data(), pieces_.size(), sums.data(), sums.data() + weights};
  if (is_tuned_) {
    run_on_cpu(job, grid_.threads());
  } else {
    grid_.run(job.piece_count * (cells_.dims + 1) * cells_.clusters, SumMoments{job});
  }
  return reduced(sums);
}

void CellSet::correct(const std::vector<float>& effects) {
  const auto there = grid_.upload(effects);
  const Correct job{cells_, pieces_.data(), pieces_.size(), there.data()};
  if (is_tuned_) return run_on_cpu(job, grid_.threads());
  grid_.run(corrected_.size(), SubtractEffects{job});
}

void CellSet::read_corrected(std::span<float> to) {
  grid_.run(to.size(), MoveCells{corrected_.data(), original_.data(), order_.data(),
                                 static_cast<size_t>(cells_.dims), true});
  grid_.copy(to.data(), original_.data(), to.size());
}

}  // namespace scpipe::harmony
