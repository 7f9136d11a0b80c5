#include "devices/cpu/machine.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <fstream>
#include <thread>

namespace isobit::cpu {
namespace {

namespace fs = std::filesystem;

class Cgroups : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  void write(const fs::path& file, std::string_view content) const {
    fs::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << content;
  }

  std::optional<int> limit(std::string_view membership) const {
    write("membership", membership);
    return cgroup_cpu_limit(root_ / "membership", root_);
  }

 private:
  fs::path root_ = fs::path(::testing::TempDir()) / ("isobit-cgroups-" + std::to_string(getpid()));
};

TEST_F(Cgroups, TheTightestAncestorCounts) {
  write("pod/cpu.max", "250000 100000\n");
  write("pod/task/cpu.max", "max 100000\n");
  EXPECT_EQ(limit("0::/pod/task\n"), 2);
  EXPECT_EQ(limit("0::/other\n"), std::nullopt);
}

TEST_F(Cgroups, AContainerSeesItsOwnGroupAsTheRoot) {
  write("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(limit("5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n"), 1);
  write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(limit("4:cpu,cpuacct:/docker/a\n"), std::nullopt);
}

TEST(Machine, TheDefaultThreadsFollowTheAffinityMask) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(available_threads(), 1);
  }).join();
}

}  // namespace
}  // namespace isobit::cpu
