#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

namespace scpipe {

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

// As core_libraries(): those that the CUDA back end was built with, or none.
std::vector<std::string> cuda_libraries();
std::string blas_library();

}  // namespace scpipe
