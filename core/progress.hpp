#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "core/stopwatch.hpp"

namespace scpipe {

// How far a piece of work has come, and the two ways to say so.
struct ProgressText {
  std::string what, unit;
  int64_t total = 0, done = 0;
  double seconds = 0;

  // At most `width` characters: it gives up the bar, then the rate, before it cuts anything.
  std::string bar(size_t width) const;
  // `of_one_rank` says that the counts are rank 0's alone.
  std::string line(bool of_one_rank) const;
};

// Shows how far a long piece of work has come while this lives: a bar on a terminal, and otherwise
// a line in the log now and then. Only rank 0 shows anything, so it speaks for all. Not collective.
class Progress {
 public:
  // `unit` is a plural, such as "cells".
  Progress(std::string what, int64_t total, std::string unit);
  ~Progress();

  // From any thread. Throws if the run is to stop.
  void advance(int64_t amount = 1);

 private:
  void show();

  ProgressText work_;
  bool has_bar_;
  double next_showing_;
  Stopwatch since_start_;
  std::mutex mutex_;
};

}  // namespace scpipe
