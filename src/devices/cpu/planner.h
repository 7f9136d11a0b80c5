#pragma once

#include "devices/cpu/chain.h"

namespace isobit::cpu {

/// What the planner knows of the machine. None of it can change a result.
struct PlanningModel {
  int threads = 1;
  /// A core's own cache.
  Index cache_bytes = 0;
  /// What it costs to hand parts to other threads and to wait for them.
  double sync_cycles = 3000;
};

struct PlannedChain {
  Chain chain;
  Division division;
};

/// Cuts a sequence of links into the chains, and divides those in the ways, that are estimated to
/// be fastest overall. A chain saves trips to memory and meetings of the threads, but each thread
/// computes again what its windows share with its neighbours'.
std::vector<PlannedChain> plan_chains(std::span<const Link> links, const PlanningModel& model);

}  // namespace isobit::cpu
