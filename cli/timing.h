#pragma once

#include <algorithm>
#include <chrono>

#include "isobit/request.h"

namespace isobit::cli {

/// Runs the request once, and returns the milliseconds that it took. `timeout` is in seconds, and
/// 0 for none.
inline double timed_run(Request& request, double timeout) {
  using Clock = std::chrono::steady_clock;
  constexpr double kWithinTheClock = 1e9;
  const std::chrono::duration<double> limit(std::min(timeout, kWithinTheClock));
  const auto start = Clock::now();
  if (timeout > 0) {
    request.run(start + std::chrono::ceil<Clock::duration>(limit));
  } else {
    request.run();
  }
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

}  // namespace isobit::cli
