#pragma once

#include <array>
#include <cstdint>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "kernels/backend/backend.hpp"

namespace scpipe {

// Whether this build has the CUDA back end.
bool built_with_cuda();
// Whether the job was given a GPU, be it usable or not.
bool has_gpu();

// Picks a back end in two steps, since waking a GPU takes a while that is better spent reading.
class BackendChoice {
 public:
  // `wanted` is auto, cuda or cpu. Starts waking this rank's GPU in the background.
  BackendChoice(std::string wanted, Communicator& ranks);

  // Collective. `auto` gives CUDA if every rank's GPU answers; for `cuda` it is an error if not.
  std::unique_ptr<Backend> open(int threads, const GpuMethods& methods = {});

 private:
  std::string wanted_;
  Communicator& ranks_;
  std::future<std::string> obstacle_;  // why CUDA can't be used; empty if it can
};

// The GPU that a rank would take.
struct GpuFacts {
  std::string obstacle;  // why it has none; the rest is then empty
  int visible = 0;       // GPUs that the rank can see
  int number = 0;        // of its own among those
  std::string name;
  std::string identity;  // the same for the ranks that share it
  int64_t free_bytes = 0, total_bytes = 0;
  std::string driver;                          // the newest CUDA that it supports
  std::vector<std::string> missing_libraries;  // why each of those that a run needs can't be loaded
  std::string missing_nccl;                    // the same for what only several GPUs need

  static auto wired(auto& self) {
    return std::tie(self.obstacle, self.visible, self.number, self.name, self.identity,
                    self.free_bytes, self.total_bytes, self.driver, self.missing_libraries,
                    self.missing_nccl);
  }
};

// Wakes the GPU of the rank with this place on its host.
GpuFacts examine_gpu(int node_rank);

// The names and versions of those that the CUDA back end was built with, or none.
std::vector<std::string> cuda_libraries();
std::string blas_library();

std::unique_ptr<Backend> make_cpu_backend(Communicator& ranks, int threads);

// A rank's GPU.
struct GpuSeat {
  uint64_t host = 0;
  std::array<int, 3> slot{};  // on the PCI bus, which a card's MIG slices share
  std::array<char, 16> identity{};
  bool is_slice = false;
};

// Why NCCL can't join the ranks in these seats, or nothing.
std::string why_not_nccl(std::span<const GpuSeat> seats);

}  // namespace scpipe
