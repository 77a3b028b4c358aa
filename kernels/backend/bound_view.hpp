#pragma once

#include <vector>

#include "kernels/backend/backend.hpp"
#include "kernels/matrix/view.hpp"

namespace scpipe {

// A view whose tables by gene are in a back end's memory, ready to be laid over blocks.
class BoundView {
 public:
  BoundView(View view, Backend& backend);

  const View& view() const { return view_; }
  // `first_cell` is the block's first among this rank's. The result points into `row_of`.
  Rows over(const Block& block, int64_t first_cell, std::vector<uint32_t>& row_of) const;

 private:
  View view_;
  std::vector<Buffer> tables_;
  Rows rows_;
};

}  // namespace scpipe
