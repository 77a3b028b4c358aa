#pragma once

#include <vector>

#include "kernels/harmony/cell_set.hpp"
#include "pipeline/stages/harmony/batches.hpp"

namespace scpipe::harmony {

// Soft k-means with a penalty on clusters that hold more of a level than chance would give them.
//
// Cells are shared out a block at a time, under the penalties that all other blocks give. A cell
// stays in its block, so a block's sums can be taken back out without a look at its cells. All of
// it is collective, and every rank holds the same sums.
class SoftClusters {
 public:
  SoftClusters(CellSet& cells, const Batches& batches, const Settings& settings, Shape shape,
               int threads);

  // Starts afresh from the corrected coordinates and these centres, without penalties.
  void start(const std::vector<float>& centres);
  // Goes over the blocks until the objective converges, and leaves the weights with the cells.
  void diversify();
  double objective() const;

 private:
  struct Block {
    std::vector<float> penalties;  // those that it was last shared out under
    std::vector<int64_t> weights;
    double cost = 0;
  };

  // For each level and cluster, the logarithm of the penalty that the present weights give.
  std::vector<float> log_penalties() const;
  void share_out(int32_t index, bool with_penalties);

  CellSet& cells_;
  const Design& design_;
  const Settings& settings_;
  Shape shape_;
  int threads_;
  size_t width_;
  std::vector<double> theta_;  // for each level
  std::vector<Block> blocks_;
  std::vector<int64_t> weights_;
  double nearest_cost_ = 0;
};

}  // namespace scpipe::harmony
