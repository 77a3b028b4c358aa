#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "pipeline/machine/binding.hpp"

namespace scpipe {

// What Linux says of this process and its machine, from /proc and /sys under `root`.
class Host {
 public:
  explicit Host(std::filesystem::path root = "/") : root_(std::move(root)) {}

  // The nearest ancestor that is an MPI launcher or its daemon, unless a scheduler's is nearer.
  std::optional<int> launcher_process() const;
  // Sorted by socket and core, so that a run of them shares caches.
  std::vector<Cpu> topology(const std::vector<int>& cpus) const;
  // The tightest CPU quota of this process's control groups, in cores.
  std::optional<double> cpu_quota() const;
  // What can be allocated without swapping or passing a control group's limit.
  std::optional<int64_t> free_bytes() const;
  // A size from /proc/self/status, such as "VmRSS"; 0 if it is not there.
  int64_t process_bytes(std::string_view name) const;

 private:
  // Those of this process and all above it that are visible, of version 1 and 2.
  std::vector<std::filesystem::path> control_groups(std::string_view controller) const;

  std::filesystem::path root_;
};

}  // namespace scpipe
