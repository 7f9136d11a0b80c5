#pragma once

#include <span>

#include "graph/shape.h"

namespace isobit {

/// A buffer that is in use from step `first` to step `last`, both included.
struct Lifetime {
  Index bytes = 0;
  Index first = 0;
  Index last = 0;
};

struct MemoryPlan {
  /// One for each lifetime, on a cache line.
  Indices offsets;
  Index bytes = 0;
};

/// Places buffers in one arena, so that no two that are in use together overlap. Takes
/// O(n log n) time.
MemoryPlan plan_memory(std::span<const Lifetime> lifetimes);

}  // namespace isobit
