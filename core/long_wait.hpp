#pragma once

#include <string_view>

#include "core/stopwatch.hpp"

namespace scpipe {

// A minute, or what SCPIPE_PATIENCE_SECONDS says.
double patience_seconds();

// Says what a rank is waiting for once its patience is over, and again whenever the wait has
// doubled. A hung job's log then shows which ranks arrived.
class LongWait {
 public:
  // `what` must outlive it.
  LongWait(int rank, std::string_view what) : rank_(rank), what_(what) {}

  // Call it often. Returns the seconds so far.
  double go_on();

 private:
  int rank_;
  std::string_view what_;
  Stopwatch waited_;
  double next_ = patience_seconds();
};

}  // namespace scpipe
