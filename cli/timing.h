#pragma once

#include <chrono>

#include "isobit/request.h"

namespace isobit::cli {

/// Runs the request once, and returns the milliseconds that it took.
inline double timed_run(Request& request) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  request.run();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

}  // namespace isobit::cli
