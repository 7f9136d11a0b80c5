#include "devices/cpu/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

namespace isobit::cpu {
namespace {

namespace fs = std::filesystem;

/// No quota is spelled "max" in version 2, which does not parse, and -1 in version 1.
std::optional<int> quota_of(const fs::path& group, bool is_version_2) {
  Index quota = 0;
  Index period = 0;
  if (is_version_2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return {};
  // Rounding up would have the kernel stall every thread at the end of each period.
  return static_cast<int>(std::clamp<Index>(quota / period, 1, CPU_SETSIZE));
}

}  // namespace

std::optional<int> cgroup_cpu_limit(const fs::path& membership, const fs::path& root) {
  std::optional<int> limit;
  std::ifstream lines(membership);
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may see only its own group, mounted as the root, so every level is tried.
    for (fs::path level = fs::path(group).relative_path();; level = level.parent_path()) {
      if (const auto quota = quota_of(root / controllers / level, is_version_2)) {
        limit = std::min(limit.value_or(*quota), *quota);
      }
      if (level.empty()) break;
    }
  }
  return limit;
}

int available_threads() {
  cpu_set_t mask;
  const int cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0
                       ? CPU_COUNT(&mask)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cpus, 1,
                    cgroup_cpu_limit("/proc/self/cgroup", "/sys/fs/cgroup").value_or(CPU_SETSIZE));
}

Index core_cache_bytes() {
  constexpr Index kGuess = Index{256} << 10;
  // In a virtual machine the query traps, and takes a good part of a small model's load.
  static const Index kBytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return kBytes > 0 ? kBytes : kGuess;
}

}  // namespace isobit::cpu
