#include "devices/cpu/thread_pool.h"

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <latch>

namespace isobit::cpu {
namespace {

TEST(ThreadPool, RunsEachPartOnceForSeveralCallers) {
  ThreadPool pool(3);
  const auto caller = [&] {
    std::array<int, 3> counts{};
    for (int job = 0; job < 3000; ++job) {
      pool.run(1 + job % 3, [&](int part) { ++counts[part]; });
    }
    EXPECT_EQ(counts, (std::array{3000, 2000, 1000}));
  };
  const std::jthread other(caller);
  caller();
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  ThreadPool pool(3);
  for (int job = 0; job < 3; ++job) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    // No part can end until all have begun, so each is on its own thread.
    std::latch all_begun(3);
    std::atomic<int> ended = 0;
    pool.run(3, [&](int part) {
      all_begun.arrive_and_wait();
      // The caller too has to sleep, and be woken.
      std::this_thread::sleep_for(std::chrono::milliseconds(part));
      ++ended;
    });
    EXPECT_EQ(ended, 3);
  }
}

}  // namespace
}  // namespace isobit::cpu
