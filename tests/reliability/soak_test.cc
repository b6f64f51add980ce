#include <unistd.h>

#include <fstream>
#include <random>
#include <thread>

#include "gtest/gtest.h"
#include "tests/reliability/programs.h"

namespace limber {
namespace {

constexpr int kThreads = 8;
constexpr int kWarmingCalls = 1000;

// Sanitizers hold on to freed memory, and are slow.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

int64_t ResidentMegabytes() {
  int64_t size = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * getpagesize() >> 20;
}

void MakeCalls(Session& session, std::mt19937& random, int calls) {
  for (int call = 0; call < calls; ++call) {
    std::vector<int64_t> ids(random() % (1 << random() % 13));
    for (int64_t& id : ids) id = random() % 32;
    const bool is_valid = call % 10 != 0;
    if (!is_valid) ids.insert(ids.begin() + random() % (ids.size() + 1), 32 + random());
    const absl::Status status = RunScorer(session, ids);
    ASSERT_EQ(status.code(), is_valid ? absl::StatusCode::kOk : absl::StatusCode::kInvalidArgument)
        << status;
  }
}

TEST(Soak, ManyThreadsGetRightResultsInFlatMemory) {
  const auto program = Program::Load(ReleasedPath("scorer")).value();
  std::vector<Session> sessions;
  std::vector<std::mt19937> generators;
  for (int thread = 0; thread < kThreads; ++thread) {
    sessions.emplace_back(program);
    generators.emplace_back(thread);
  }
  auto call_from_all = [&](int calls) {
    std::vector<std::jthread> threads;
    for (int i = 0; i < kThreads; ++i) {
      threads.emplace_back(MakeCalls, std::ref(sessions[i]), std::ref(generators[i]),
                           calls / kThreads);
    }
  };
  call_from_all(kWarmingCalls);
  const int64_t warm = ResidentMegabytes();
  call_from_all((kSanitized ? 5'000 : 100'000) - kWarmingCalls);
  if (!kSanitized) EXPECT_LE(ResidentMegabytes(), warm + 4);
}

TEST(Soak, MemoryComesBackAfterOneHugeRequest) {
  if (kSanitized) GTEST_SKIP();
  Session session(Program::Load(ReleasedPath("scorer")).value());
  ASSERT_EQ(RunScorer(session, {1}), absl::OkStatus());
  const int64_t before = ResidentMegabytes();
  ASSERT_EQ(RunScorer(session, std::vector<int64_t>(16 << 20)), absl::OkStatus());  // over 1 GB
  EXPECT_LE(ResidentMegabytes(), before + 16);
}

}  // namespace
}  // namespace limber
