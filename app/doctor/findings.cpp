#include "app/doctor/findings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "core/log.hpp"
#include "core/text.hpp"

namespace scpipe::doctor {
namespace {

using Weight = Finding::Weight;

int64_t major_version(const std::string& text) {
  const size_t digit = std::min(text.size(), text.find_first_of("0123456789"));
  return std::strtol(text.c_str() + digit, nullptr, 10);
}

class Judge {
 public:
  explicit Judge(const Facts& facts) : facts_(facts) {
    for (const RankFacts& rank : facts.ranks) {
      ++ranks_on_host_[rank.host];
      if (!rank.uses_gpu()) continue;
      ++ranks_on_gpu_[rank.gpu.identity];
      gpus_of_host_[rank.host].insert(rank.gpu.identity);
    }
  }

  std::vector<Finding> findings(const std::vector<Transfer>& transfers) {
    launch();
    libraries();
    for (const RankFacts& rank : facts_.ranks) {
      installation(rank);
      cores(rank);
      rank.uses_gpu() ? gpu(rank) : lack_of_gpu(rank);
      ++number_;
    }
    for (const Transfer& transfer : transfers) link(transfer);
    for (size_t i = 0; i < findings_.size(); ++i) {
      if (concerned_[i].empty() || facts_.ranks.size() == 1) continue;
      findings_[i].what = fmt::format("{}: {}", ranks_text(concerned_[i]), findings_[i].what);
    }
    std::ranges::stable_sort(
        findings_, [](const Finding& a, const Finding& b) { return a.weight > b.weight; });
    return findings_;
  }

 private:
  void of_all(Weight weight, std::string what, std::string remedy) {
    findings_.push_back({weight, std::move(what), std::move(remedy)});
    concerned_.emplace_back();
  }

  // Ranks with the same trouble share one finding.
  void of_rank(Weight weight, const std::string& what, const std::string& remedy) {
    const size_t place =
        std::ranges::find_if(findings_, [&](const Finding& other) { return other.what == what; }) -
        findings_.begin();
    if (place == findings_.size()) of_all(weight, what, remedy);
    concerned_[place].push_back(number_);
  }

  void launch() {
    const MpiLibrary& mpi = facts_.mpi;
    const MpiFamily own = family_of(mpi.version);
    const auto is_foreign = [&](MpiFamily family) {
      return own != MpiFamily::unknown && family != own &&
             (family == MpiFamily::open_mpi || family == MpiFamily::mpich);
    };
    if (facts_.launcher) {
      if (facts_.ranks.size() > 1 || !is_foreign(facts_.launcher->family)) return;
      return of_all(Weight::problem,
                    "the launcher belongs to another MPI, so several ranks wouldn't see each other",
                    launch_advice(*facts_.launcher, mpi));
    }
    const std::string& found = facts_.mpirun_on_path;
    const std::string launcher = mpi.launcher.empty() ? "mpirun" : mpi.launcher;
    const bool is_other_release = own == MpiFamily::open_mpi && family_of(found) == own &&
                                  major_version(found) != major_version(mpi.version);
    if (is_foreign(family_of(found)) || is_other_release) {
      of_all(Weight::warning,
             fmt::format("the mpirun on PATH belongs to another MPI ({}) than scpipe's ({})", found,
                         mpi.version),
             fmt::format("Start several ranks with {}",
                         mpi.launcher.empty() ? "the mpirun of scpipe's MPI" : mpi.launcher));
    }
    of_all(Weight::note, "this is one rank, so no link between ranks was tested",
           fmt::format("To test them: {} -n 2 scpipe doctor", launcher));
  }

  void libraries() {
    if (facts_.reads_chunks_in_parallel) return;
    of_all(Weight::warning,
           "scpipe was built with an old HDF5, where threads take turns to read an h5ad file",
           "Build it with HDF5 1.10.10, 1.12.3 or later, or start several ranks on each host");
  }

  void installation(const RankFacts& rank) {
    if (rank.versions != facts_.ranks[0].versions) {
      of_rank(Weight::problem, "scpipe or its libraries differ from rank 0's",
              "Install one build on a shared disk, and load the same modules on every host");
    }
    if (!rank.scratch_fault.empty()) {
      of_rank(Weight::problem, rank.scratch_fault,
              "Set TMPDIR or resources.scratch to a folder with room, best on a local disk");
    }
  }

  void cores(const RankFacts& rank) {
    const int neighbours = ranks_on_host_[rank.host];
    if (neighbours > rank.host_cores) {
      of_rank(
          Weight::warning,
          fmt::format("{} ranks share a host's {}", neighbours, plural(rank.host_cores, "core")),
          "Start fewer: one for each GPU, or one for each host without GPUs");
    } else if (rank.threads == 1 && rank.host_cores >= 2 * neighbours) {
      const bool is_srun = facts_.launcher && facts_.launcher->family == MpiFamily::slurm;
      const char* unbind = is_srun ? "Give srun --cpus-per-task=N"
                                   : "Ask the scheduler for more cores (in SLURM, "
                                     "--cpus-per-task=N), and drop any taskset or binding";
      of_rank(Weight::warning,
              fmt::format("one core a rank, on a host with {}; reading is done by the cores, also "
                          "with a GPU",
                          rank.host_cores),
              rank.has_cpu_quota ? "Raise the container's CPU quota" : unbind);
    } else if (rank.launched_cores < rank.threads) {
      of_rank(Weight::note,
              fmt::format("the launcher's binding to {} was widened to {}",
                          plural(rank.launched_cores, "core"), rank.threads),
              "`binding: keep` under resources would leave it");
    }
  }

  void lack_of_gpu(const RankFacts& rank) {
    if (!ranks_on_gpu_.empty()) {
      of_rank(Weight::problem,
              fmt::format("{}, so the other ranks' GPUs would go unused", rank.gpu.obstacle),
              "Ask for a GPU for every rank, and check CUDA_VISIBLE_DEVICES on that host");
    } else if (rank.host_has_gpu) {
      of_rank(Weight::warning, "the host has an NVIDIA driver, but " + rank.gpu.obstacle,
              facts_.built_with_cuda
                  ? "Ask the scheduler for a GPU, check CUDA_VISIBLE_DEVICES, and see with "
                    "nvidia-smi that the driver supports the CUDA version above"
                  : "Build scpipe again with nvcc on PATH");
    } else {
      of_rank(Weight::note, rank.gpu.obstacle, "Runs will use the CPUs");
    }
  }

  void gpu(const RankFacts& rank) {
    const GpuFacts& gpu = rank.gpu;
    constexpr const char* kLoadCuda = "Load the CUDA and NCCL modules that scpipe was built with";
    for (const std::string& fault : gpu.missing_libraries)
      of_rank(Weight::problem, fault, kLoadCuda);
    if (!gpu.missing_nccl.empty()) {
      of_rank(Weight::warning,
              "several GPUs would reduce through MPI, without NCCL: " + gpu.missing_nccl,
              kLoadCuda);
    }
    const auto used = std::ssize(gpus_of_host_[rank.host]);
    if (const int sharers = ranks_on_gpu_[gpu.identity]; sharers > 1) {
      of_rank(Weight::warning,
              fmt::format("{} ranks share a GPU, so they split its memory, and all ranks reduce "
                          "through MPI and not NCCL",
                          sharers),
              fmt::format("Start {} on that host, or let the job see more GPUs "
                          "(CUDA_VISIBLE_DEVICES, or SLURM's --gpus-per-node)",
                          plural(used, "rank")));
    } else if (gpu.free_bytes < gpu.total_bytes / 2) {
      of_rank(Weight::warning, "more than half of the GPU's memory is taken by other processes",
              "nvidia-smi lists them; CUDA_VISIBLE_DEVICES chooses another GPU");
    }
    if (used < gpu.visible) {
      of_rank(
          Weight::note, fmt::format("{} of a host's {} GPUs would be used", used, gpu.visible),
          fmt::format("A rank takes one, so start {} on that host", plural(gpu.visible, "rank")));
    }
  }

  void link(const Transfer& transfer) {
    constexpr double kSlowBytesPerSecond = 150e6;  // just above gigabit Ethernet
    if (transfer.wrong_values > 0) {
      of_all(Weight::problem,
             fmt::format("{} gave {}", transfer.what, plural(transfer.wrong_values, "wrong value")),
             "Trust no result from these hosts, and show this to their administrator");
    } else if (ranks_on_host_.size() > 1 && transfer.bytes_per_second < kSlowBytesPerSecond) {
      of_all(Weight::warning,
             fmt::format("{} reaches only {}/s on rank {}", transfer.what,
                         as_size(transfer.bytes_per_second), transfer.slowest_rank),
             "If the hosts have InfiniBand or the like, use an MPI that was built for it");
    }
  }

  const Facts& facts_;
  std::map<std::string, int> ranks_on_host_, ranks_on_gpu_;
  std::map<std::string, std::set<std::string>> gpus_of_host_;
  int number_ = 0;  // of the rank being judged
  std::vector<Finding> findings_;
  std::vector<std::vector<int>> concerned_;  // the ranks of each finding
};

}  // namespace

std::vector<Finding> judge(const Facts& facts, const std::vector<Transfer>& transfers) {
  return Judge(facts).findings(transfers);
}

bool can_use_gpus(const Facts& facts) {
  return std::ranges::all_of(facts.ranks, &RankFacts::uses_gpu);
}

std::string ranks_text(const std::vector<int>& ranks) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(ranks[first])
                                 : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", fmt::join(runs, ", "));
}

}  // namespace scpipe::doctor
