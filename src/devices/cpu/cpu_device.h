#pragma once

#include "devices/cpu/kernels/kernel_set.h"
#include "devices/cpu/planner.h"
#include "runtime/device.h"

namespace isobit::cpu {

/// The SIMD, fused and threaded device, set up for this machine. No `threads` means all that the
/// process may use.
std::shared_ptr<const Device> make_device(int threads);

/// The same with everything given, so that tests can reach every kernel and every kind of plan.
std::shared_ptr<const Device> make_device(const KernelSet& kernels, const PlanningModel& model);

}  // namespace isobit::cpu
