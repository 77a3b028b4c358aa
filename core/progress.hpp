#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace scpipe {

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
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace scpipe
