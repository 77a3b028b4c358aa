#pragma once

#include <future>
#include <memory>
#include <string>

#include "kernels/backend/backend.hpp"

namespace scpipe {

// Whether this build has the CUDA back end.
bool built_with_cuda();

// Picks a back end in two steps, since waking a GPU takes a while that is better spent reading.
class BackendChoice {
 public:
  // `wanted` is auto, cuda or cpu. Starts waking this rank's GPU in the background.
  BackendChoice(std::string wanted, Communicator& ranks);

  // Collective. `auto` gives CUDA if every rank's GPU answers; for `cuda` it is an error if not.
  // `reductions` is auto, nccl or mpi.
  std::unique_ptr<Backend> open(int threads, const std::string& reductions = "auto");

 private:
  std::string wanted_;
  Communicator& ranks_;
  std::future<std::string> obstacle_;  // why CUDA can't be used; empty if it can
};

}  // namespace scpipe
