#pragma once

#include <span>
#include <vector>

#include "kernels/backend/grid.hpp"
#include "kernels/harmony/cells.hpp"
#include "kernels/harmony/design.hpp"

namespace scpipe::harmony {

struct Shape {
  int32_t dims = 0;
  int32_t clusters = 0;
  int32_t blocks = 0;
  int64_t all_cells = 0;
  float largest_coordinate = 0;

  static int32_t padded(int32_t count) { return divide_up(count, kPadding) * kPadding; }
};

// A rank's cells in the back end's memory, sorted by batch and block. Methods that return sums are
// collective; the sums are integers, in the units of cells() and kCostUnit. The jobs and their
// arguments' shapes are described in kernels/harmony/cells.hpp.
class CellSet {
 public:
  enum class Kernels { fastest, those_of_a_gpu };

  struct Labels {
    std::vector<int32_t> batch, block;  // of each cell
  };

  CellSet(const Grid& grid, const Design& design, Shape shape, std::span<const float> coordinates,
          const Labels& labels, Kernels kernels = Kernels::fastest);

  const Cells& cells() const { return cells_; }

  int64_t measure(const std::vector<float>& centres, float sigma);
  // The block's weights for each level and cluster, and last the cost.
  std::vector<int64_t> share(int32_t block, const std::vector<float>& penalties);
  // Turns the block's affinities into the weights that share() summed.
  void keep_weights(int32_t block, const std::vector<float>& penalties);
  // The weights, and then the moments.
  std::vector<int64_t> weigh();
  void correct(const std::vector<float>& effects);
  // In the order in which the cells were given.
  // It uses the cells up.
  void read_corrected(std::span<float> to);

 private:
  void sort_into_runs(const Labels& labels, int32_t blocks);
  void run_share(int32_t block, const std::vector<float>& penalties, int64_t* sums);
  std::vector<int64_t> reduced(const BackendArray<int64_t>& sums) const;

  const Grid& grid_;
  const Design& design_;
  bool is_tuned_;
  Cells cells_;
  BackendArray<uint32_t> order_;
  std::vector<size_t> first_run_;  // of each block, and one more
  BackendArray<Run> runs_, pieces_;
  BackendArray<float> original_, corrected_, affinities_, totals_, penalties_;
  BackendArray<int32_t> batch_of_cell_, levels_of_batch_;
  BackendArray<int64_t> block_sums_;
};

}  // namespace scpipe::harmony
