#pragma once

#include <vector>

#include "pipeline/engine/analysis.hpp"

namespace scpipe {

// A part of a stage that takes at most one pass over the blocks.
//
// Neighbouring steps share a pass: all are prepared in order, then each block is visited by each in
// order, then all finish in order. So what one step finds out about a cell, the next can use in the
// same visit; only what takes all cells to know has to wait for finish().
class Step {
 public:
  virtual ~Step() = default;

  // Collective. May add obs columns and extend analysis.view with per-cell parts that visit() will
  // fill. Returns the views that visit() reads.
  virtual std::vector<View> prepare(Analysis& /*analysis*/) { return {}; }
  // On many threads at once, a block each. `views` are those that prepare() returned.
  virtual void visit(Visit& /*visit*/, std::span<const BoundView> /*views*/) {}
  // Collective.
  virtual void finish(Analysis& /*analysis*/) {}
};

// What the planner needs to know of a step.
struct Schedule {
  enum class Visits : uint8_t { nothing, cells, matrix };

  Visits visits = Visits::nothing;
  // Its prepare() uses what earlier steps know only when they have finished.
  bool starts_pass = false;
  // Its finish() changes the view or yields what later steps prepare with, so it ends the pass.
  bool ends_pass = false;
  // Its finish() may run further passes, as many as it takes.
  bool iterates = false;
};

}  // namespace scpipe
