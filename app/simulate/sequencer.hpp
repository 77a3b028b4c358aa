#pragma once

#include <vector>

#include "app/simulate/model.hpp"

namespace scpipe::simulate {

// Draws cells' molecules and counts them by gene, on one thread. The work follows the molecules;
// genes that a cell lacks cost one bit each.
class Sequencer {
 public:
  explicit Sequencer(const Model& model);

  // How many genes the cell has. Cheaper than its counts.
  uint32_t entries(int64_t cell);
  // Replaces `counts` by those of these cells, as f32, reusing its memory.
  void count(Range cells, SparseArray& counts);

 private:
  template <bool kCounting>
  uint32_t draw(int64_t cell);

  const Model* model_;
  std::vector<uint64_t> seen_;  // a bit for each gene; like `molecules_`, zero between cells
  std::vector<uint32_t> molecules_;
};

}  // namespace scpipe::simulate
