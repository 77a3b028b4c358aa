#pragma once

#include <cstdint>

#include "core/block.hpp"
#include "kernels/math/element_maths.hpp"

namespace scpipe {

constexpr int kMostOps = 24;

// Some rows of a block as a view shows them: the argument of every matrix kernel. Kernels call the
// view's genes columns, and the kept rows slots. The block and what is indexed by gene or column
// are in the back end's memory; `row_of` and the operations' `by_cell` are on the host.
struct Rows {
  Block block;
  const uint32_t* row_of = nullptr;  // for each slot, ascending
  uint32_t slots = 0;

  int32_t genes = 0;
  int32_t columns = 0;
  const int32_t* column_of = nullptr;  // for each gene, or -1
  const int32_t* gene_of = nullptr;    // for each column, ascending
  const uint8_t* is_shown = nullptr;   // for each gene, 1 or 0: a table that fits the first cache
  // The operations turn zeros into something else, so every column of a row has an entry.
  bool dense = false;

  int32_t op_count = 0;
  ElementOp ops[kMostOps];  // passed to the GPU by value

  // Up to `count` slots from `first` on.
  Rows slice(uint32_t first, uint32_t count) const {
    Rows part = *this;
    part.row_of += first;
    part.slots = count < slots - first ? count : slots - first;
    return part;
  }
};

struct CellSum {
  double total = 0;
  uint32_t nonzero = 0;
};

// Which sums gene_sums() takes. Those that are asked for lie one after another in this order, each
// with an element for every column, and all of that again for each group.
struct GeneStatistics {
  bool nonzero = false;
  bool sum = false;
  bool squares = false;

  SCPIPE_SHARED int count() const { return (nonzero ? 1 : 0) + (sum ? 1 : 0) + (squares ? 1 : 0); }
};

// Where row `row` of an n x n upper triangle, packed by rows, has its diagonal element.
SCPIPE_SHARED size_t triangle_offset(size_t row, size_t n) {
  return row * (2 * n - row + 1) / 2;
}

}  // namespace scpipe
