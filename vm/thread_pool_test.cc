#include "vm/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "gtest/gtest.h"
#include "vm/system_limits.h"

namespace limber::vm {
namespace {

template <typename Body>
void ParallelFor(ThreadTeam& team, int64_t count, const Body& body) {
  ASSERT_TRUE(team.ReserveScratch());
  auto task = [](const void* closure, int64_t index, void* scratch) {
    (*static_cast<const Body*>(closure))(index, scratch);
  };
  team.parallel_for(&team, count, task, &body);
}

// Each task waits for the others, so this ends only if all of the team's threads take part.
size_t CountScratchAreas(ThreadTeam& team) {
  std::vector<void*> areas(team.threads);
  std::atomic<int> arrived = 0;
  ParallelFor(team, team.threads, [&](int64_t index, void* scratch) {
    areas[index] = scratch;
    for (++arrived; arrived < team.threads;) std::this_thread::yield();
  });
  return std::set(areas.begin(), areas.end()).size();
}

TEST(ThreadTeam, RunsEveryTaskOnceWhileTeamsComeAndGo) {
  std::vector<std::jthread> callers;
  for (const int threads : {1, 3, 8, 8}) {
    callers.emplace_back([threads] {
      ThreadTeam team(threads);
      for (int call = 0; call < 20'000; ++call) {
        std::vector<int> runs(call % 23);
        ParallelFor(team, std::ssize(runs), [&](int64_t index, void*) {
          ++runs[index];
          if (call % 1000 == 0) std::this_thread::yield();
        });
        ASSERT_EQ(std::ranges::count(runs, 1), runs.size());
        if (call % 7 == 0) team.Disband();
      }
    });
  }
}

TEST(ThreadTeam, WakesSleepingWorkersWithScratchOfTheirOwn) {
  ThreadTeam team(4);
  EXPECT_EQ(CountScratchAreas(team), 4);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_EQ(CountScratchAreas(team), 4);
}

TEST(ThreadTeam, SharesTheCoresWithOtherTeams) {
  const int threads = std::clamp(AvailableCores(), 4, 256);
  ThreadTeam first(threads);
  ThreadTeam second(threads);
  auto workers = [](ThreadTeam& team) {
    ParallelFor(team, 2, [](int64_t, void*) {});
    return team.worker_count();
  };
  EXPECT_EQ(workers(first), threads - 1);
  EXPECT_EQ(workers(second), 0);
  EXPECT_EQ(workers(first), threads / 2 - 1);
  EXPECT_EQ(workers(second), threads / 2 - 1);
  second.Disband();
  EXPECT_EQ(workers(first), threads - 1);
}

TEST(ThreadTeam, HasWorkersInAForkedChild) {
  ThreadTeam team(3);
  EXPECT_EQ(CountScratchAreas(team), 3);
  team.Disband();
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(CountScratchAreas(team) == 3 ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

ContainerLimits LimitsOf(const std::vector<std::pair<std::string, std::string>>& files) {
  const std::string root = testing::TempDir() + "container";
  std::filesystem::remove_all(root);
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << text;
  }
  return ReadContainerLimits(root);
}

TEST(ContainerLimits, AreTheTightestOfAGroupAndItsAncestors) {
  const ContainerLimits limits =
      LimitsOf({{"/proc/self/cgroup", "0::/pod/app\n"},
                {"/proc/self/mountinfo", "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"},
                {"/cg/pod/cpu.max", "250000 100000\n"},
                {"/cg/pod/app/cpu.max", "max 100000\n"},
                {"/cg/pod/memory.max", "9000\n"},
                {"/cg/pod/app/memory.max", "4000\n"}});
  EXPECT_EQ(limits.cores, 2.5);
  EXPECT_EQ(limits.memory, 4000);
}

TEST(ContainerLimits, AreFoundInVersion1) {
  const ContainerLimits limits =
      LimitsOf({{"/proc/self/cgroup", "4:memory:/job\n3:cpuset:/other\n2:cpu,cpuacct:/docker/id\n"},
                {"/proc/self/mountinfo",
                 "37 36 0:33 /docker/id /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                 "40 36 0:36 / /cg/memory rw - cgroup cgroup rw,memory\n"},
                {"/cg/cpu/cpu.cfs_quota_us", "50000\n"},
                {"/cg/cpu/cpu.cfs_period_us", "100000\n"},
                {"/cg/memory/job/memory.limit_in_bytes", "7000\n"}});
  EXPECT_EQ(limits.cores, 0.5);
  EXPECT_EQ(limits.memory, 7000);
  EXPECT_EQ(LimitsOf({}).cores, std::nullopt);
}

}  // namespace
}  // namespace limber::vm
