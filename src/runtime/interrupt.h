#pragma once

#include <atomic>
#include <chrono>
#include <optional>

#include "isobit/error.h"

namespace isobit {

/// The reasons to stop a run between two tasks.
struct Interrupt {
  /// Any thread may set it. The run that it stops clears it.
  std::atomic<bool> is_cancelled = false;
  std::optional<std::chrono::steady_clock::time_point> deadline;

  void check() {
    if (is_cancelled.load(std::memory_order_relaxed) && is_cancelled.exchange(false)) {
      throw Error(ErrorCode::Cancelled, "the run was cancelled");
    }
    if (deadline && std::chrono::steady_clock::now() > *deadline) {
      throw Error(ErrorCode::DeadlineExceeded, "the run passed its deadline");
    }
  }
};

}  // namespace isobit
