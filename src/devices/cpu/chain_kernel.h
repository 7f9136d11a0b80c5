#pragma once

#include "devices/cpu/chain.h"
#include "devices/cpu/thread_pool.h"
#include "runtime/device.h"

namespace isobit::cpu {

/// One recorded call of a stage.
struct Step {
  Index link = 0;
  Span units;
  Span slices;
  /// Before the call, these bytes of the scratch memory slide back to `slide_target`.
  Span slide;
  Index slide_target = 0;
  /// In `Part::addresses`: the stage's scratch memory, its output, then its inputs.
  std::size_t first_address = 0;
};

/// What one thread does.
struct Part {
  std::vector<Step> steps;
  std::vector<Address> addresses;
  /// Bytes of the launch's buffers that another core probably wrote. They are fetched all at once
  /// at the start, since each line would otherwise stall a kernel for as long as a whole tile
  /// takes.
  std::vector<std::pair<Index, Span>> foreign;
};

/// Replays the parts of a chain. `pool` may be null if there is one.
std::shared_ptr<const Kernel> make_chain_kernel(Chain chain, std::vector<Part> parts,
                                                std::shared_ptr<ThreadPool> pool);

}  // namespace isobit::cpu
