#pragma once

#include <functional>

#include "devices/cpu/planner.h"
#include "devices/cpu/thread_pool.h"
#include "runtime/device.h"

namespace isobit::cpu {

/// Works out every call of every part of some chains, and returns a launch for each. A thread has
/// the same scratch memory in all of them, so that it stays in that core's cache. `pool` is called
/// only for a chain of several parts.
std::vector<Launch> record_chains(const Graph& graph, std::span<const PlannedChain> chains,
                                  const std::function<std::shared_ptr<ThreadPool>()>& pool);

}  // namespace isobit::cpu
