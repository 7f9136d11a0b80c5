#pragma once

#include <vector>

#include "devices/cpu/kernels/kernel_set.h"

namespace isobit::cpu {

/// The kernel sets that this machine can run, best first. The last is `generic`.
std::vector<const KernelSet*> supported_kernel_sets();

/// The best supported set that is no better than the one that `ISOBIT_ISA` names, if it is set.
const KernelSet& choose_kernel_set();

}  // namespace isobit::cpu
