#pragma once

#include <filesystem>
#include <optional>

#include "graph/shape.h"

namespace isobit::cpu {

/// The threads that this process can keep busy: the CPUs of its affinity mask, held to its quota.
int available_threads();

/// The tightest CPU quota on a process's control groups and their ancestors, in whole CPUs and at
/// least one. `membership` is its /proc/PID/cgroup, and `root` where the hierarchies are mounted.
std::optional<int> cgroup_cpu_limit(const std::filesystem::path& membership,
                                    const std::filesystem::path& root);

/// The size of one core's second-level cache, or a modest guess where the system does not say.
Index core_cache_bytes();

}  // namespace isobit::cpu
