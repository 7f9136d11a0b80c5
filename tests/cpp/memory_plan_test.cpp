#include "runtime/memory_plan.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "support/random_graph.h"

namespace isobit::testing {
namespace {

TEST(MemoryPlan, BuffersInUseTogetherNeverOverlap) {
  check_property(200, [] {
    std::vector<Lifetime> lifetimes(draw(0, 30));
    for (Lifetime& lifetime : lifetimes) {
      lifetime = {draw(0, 1000), draw(0, 20)};
      lifetime.last = lifetime.first + draw(0, 6);
    }
    const MemoryPlan plan = plan_memory(lifetimes);
    for (std::size_t i = 0; i < lifetimes.size(); ++i) {
      const Index end = plan.offsets[i] + lifetimes[i].bytes;
      RC_ASSERT(plan.offsets[i] % 64 == 0 && end <= plan.bytes);
      for (std::size_t j = 0; j < i; ++j) {
        const bool together =
            lifetimes[i].first <= lifetimes[j].last && lifetimes[j].first <= lifetimes[i].last;
        const Index shared = std::min(end, plan.offsets[j] + lifetimes[j].bytes) -
                             std::max(plan.offsets[i], plan.offsets[j]);
        RC_ASSERT(!together || shared <= 0);
      }
    }
  });
}

TEST(MemoryPlan, AChainNeedsRoomForTwo) {
  std::vector<Lifetime> chain(1000);
  for (Index step = 0; step < 1000; ++step) chain[step] = {640, step, step + 1};
  EXPECT_EQ(plan_memory(chain).bytes, 1280);
}

}  // namespace
}  // namespace isobit::testing
