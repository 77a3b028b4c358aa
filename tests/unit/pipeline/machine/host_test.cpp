#include "pipeline/machine/host.hpp"

#include <fmt/format.h>

#include "tests/unit/pipeline/text_files.hpp"

namespace scpipe {

TEST_CASE_FIXTURE(TextFiles, "a host without /proc sets no limits") {
  const Host host(root());
  CHECK(!host.cpu_quota());
  CHECK(!host.free_bytes());
  CHECK(!host.launcher_process());
}

TEST_CASE_FIXTURE(TextFiles, "the tightest version 2 control group sets the limits") {
  write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n");
  CHECK(Host(root()).free_bytes() == 8000 * 1024);
  write("proc/self/mountinfo", "30 23 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
  write("proc/self/cgroup", "1:name=systemd:/other\n0::/job/step\n");
  write("cg/job/step/cpu.max", "max 100000\n");
  write("cg/job/step/memory.max", "max\n");
  write("cg/job/cpu.max", "250000 100000\n");
  write("cg/job/memory.max", "5000\n");
  write("cg/job/memory.current", "3000\n");
  write("cg/job/memory.stat", "anon 1000\ninactive_file 1500\nactive_file 500\n");
  CHECK(Host(root()).cpu_quota() == 2.5);
  CHECK(Host(root()).free_bytes() == 4000);
}

TEST_CASE_FIXTURE(TextFiles, "version 1 control groups are found inside a container") {
  write("proc/self/mountinfo",
        "33 32 0:30 /pod /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        "36 32 0:33 /pod /cg/memory rw - cgroup cgroup rw,memory\n");
  write("proc/self/cgroup", "4:memory:/pod/task\n3:cpuset:/\n1:cpu,cpuacct:/pod\n");
  write("cg/cpu/cpu.cfs_quota_us", "-1\n");
  write("cg/cpu/cpu.cfs_period_us", "100000\n");
  CHECK(!Host(root()).cpu_quota());
  write("cg/cpu/cpu.cfs_quota_us", "50000\n");
  CHECK(Host(root()).cpu_quota() == 0.5);
  write("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("cg/memory/task/memory.limit_in_bytes", "7000\n");
  write("cg/memory/task/memory.usage_in_bytes", "3000\n");
  write("cg/memory/task/memory.stat", "inactive_file 1\ntotal_inactive_file 1000\n");
  CHECK(Host(root()).free_bytes() == 5000);
}

TEST_CASE_FIXTURE(TextFiles, "the launcher is found behind a shell, but not behind a scheduler") {
  write("proc/self/status", "Name:\tscpipe\nPPid:\t20\n");
  write("proc/20/status", "PPid:\t10\n");
  write("proc/20/comm", "sh\n");
  write("proc/10/status", "PPid:\t0\n");
  write("proc/10/comm", "mpirun.openmpi\n");
  CHECK(Host(root()).launcher_process() == 10);
  write("proc/20/comm", "slurmstepd\n");
  CHECK(!Host(root()).launcher_process());
}

TEST_CASE_FIXTURE(TextFiles, "a core's hardware threads stay together") {
  for (int cpu = 0; cpu < 4; ++cpu) {
    write(fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu),
          cpu % 2 == 0 ? "0,2\n" : "1,3\n");
  }
  CHECK(Host(root()).topology({0, 1, 2, 3}) ==
        std::vector<Cpu>{{0, 0, 0}, {0, 0, 2}, {0, 1, 1}, {0, 1, 3}});
}

}  // namespace scpipe
