#include "pipeline/machine/host.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>

#include "core/launcher.hpp"

namespace scpipe {
namespace {

namespace fs = std::filesystem;

// Nothing for a missing file, or for the "max" that stands for no limit.
std::optional<int64_t> number_in(const fs::path& file) {
  int64_t number = 0;
  if (std::ifstream(file) >> number) return number;
  return std::nullopt;
}

// From a file of lines "name number" or "name: number".
std::optional<int64_t> field_in(const fs::path& file, std::string_view name) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string word;
    int64_t number = 0;
    if (!(words >> word >> number)) continue;
    if (word.ends_with(':')) word.pop_back();
    if (word == name) return number;
  }
  return std::nullopt;
}

bool lists(const std::string& with_commas, std::string_view word) {
  return fmt::format(",{},", with_commas).find(fmt::format(",{},", word)) != std::string::npos;
}

template <typename T>
void lower_to(std::optional<T>& least, T value) {
  least = std::min(least.value_or(value), value);
}

// This process's group in the version 1 hierarchy of `controller`, or in version 2's if it is
// empty.
std::optional<fs::path> own_group(const fs::path& root, std::string_view controller) {
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string number, controllers, group; std::getline(lines, number, ':') &&
                                               std::getline(lines, controllers, ':') &&
                                               std::getline(lines, group);) {
    if (lists(controllers, controller)) return group;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> Host::launcher_process() const {
  for (const auto& [process, name] : ancestors(root_)) {
    if (name == "slurmstepd") break;
    const std::string stem = name.substr(0, name.find('.'));  // as in mpirun.openmpi
    if (lists("mpirun,mpiexec,orterun,orted,prterun,prted,prte,hydra_pmi_proxy", stem))
      return process;
  }
  return std::nullopt;
}

std::vector<Cpu> Host::topology(const std::vector<int>& cpus) const {
  std::vector<Cpu> places;
  for (const int cpu : cpus) {
    const fs::path folder = root_ / fmt::format("sys/devices/system/cpu/cpu{}/topology", cpu);
    // The first of a core's hardware threads stands for the core.
    places.push_back({number_in(folder / "physical_package_id").value_or(0),
                      number_in(folder / "thread_siblings_list").value_or(cpu), cpu});
  }
  std::ranges::sort(places);
  return places;
}

std::vector<fs::path> Host::control_groups(std::string_view controller) const {
  std::vector<fs::path> folders;
  std::ifstream lines(root_ / "proc/self/mountinfo");
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string word, top, mount_point, type, options;
    words >> word >> word >> word >> top >> mount_point;
    while (words >> word && word != "-") continue;
    words >> type >> word >> options;
    if (type != "cgroup2" && !(type == "cgroup" && lists(options, controller))) continue;
    const auto group = own_group(root_, type == "cgroup2" ? "" : controller);
    if (!group) continue;

    // In a container, only the part of the hierarchy below `top` is mounted.
    fs::path folder = root_ / fs::path(mount_point).relative_path();
    folders.push_back(folder);
    for (const fs::path& part : group->lexically_relative(top)) {
      if (part == "." || part == "..") break;
      folders.push_back(folder /= part);
    }
  }
  return folders;
}

std::optional<double> Host::cpu_quota() const {
  std::optional<double> least;
  for (const fs::path& group : control_groups("cpu")) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      quota = number_in(group / "cpu.cfs_quota_us").value_or(0);
      period = number_in(group / "cpu.cfs_period_us").value_or(0);
    }
    if (quota > 0 && period > 0)
      lower_to(least, static_cast<double>(quota) / static_cast<double>(period));
  }
  return least;
}

std::optional<int64_t> Host::free_bytes() const {
  std::optional<int64_t> least;
  if (const auto kibibytes = field_in(root_ / "proc/meminfo", "MemAvailable"))
    least = *kibibytes * 1024;
  for (const fs::path& group : control_groups("memory")) {
    const auto version1_usage = number_in(group / "memory.usage_in_bytes");
    int64_t used = version1_usage.value_or(number_in(group / "memory.current").value_or(0));
    // Cached files count as used, but give way.
    for (const std::string cache : {"active_file", "inactive_file"}) {
      used -=
          field_in(group / "memory.stat", version1_usage ? "total_" + cache : cache).value_or(0);
    }
    for (const char* file : {"memory.limit_in_bytes", "memory.max", "memory.high"}) {
      if (const auto limit = number_in(group / file)) {
        lower_to(least, *limit - std::clamp<int64_t>(used, 0, *limit));
      }
    }
  }
  return least;
}

int64_t Host::process_bytes(std::string_view name) const {
  return field_in(root_ / "proc/self/status", name).value_or(0) * 1024;
}

}  // namespace scpipe
