#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/communicator.hpp"
#include "core/launcher.hpp"
#include "kernels/backend/backend_choice.hpp"

namespace scpipe::doctor {

// What a rank would have in a run with the default resources.
struct RankFacts {
  std::string host;
  int host_cores = 0;
  int launched_cores = 0;  // that it might use when it started
  int threads = 0;
  bool has_cpu_quota = false;  // one that leaves the host's ranks no more threads than they have
  int64_t memory = 0;
  std::string scratch;
  std::string scratch_fault;  // why it can't be written
  std::string versions;
  bool host_has_gpu = false;  // by the driver's device files
  GpuFacts gpu;

  bool uses_gpu() const { return gpu.obstacle.empty(); }
  static auto wired(auto& self) {
    return std::tie(self.host, self.host_cores, self.launched_cores, self.threads,
                    self.has_cpu_quota, self.memory, self.scratch, self.scratch_fault,
                    self.versions, self.host_has_gpu, self.gpu);
  }
};

struct Facts {
  std::vector<RankFacts> ranks;
  MpiLibrary mpi;
  std::optional<Launcher> launcher;
  std::string mpirun_on_path;  // its version, asked only without a launcher; empty if there is none
  bool built_with_cuda = false;
  bool reads_chunks_in_parallel = true;
};

// Collective.
Facts gather_facts(Communicator& ranks);

}  // namespace scpipe::doctor
