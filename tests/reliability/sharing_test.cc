// Threads that share one Session.

#include <atomic>
#include <thread>

#include "gtest/gtest.h"
#include "tests/reliability/programs.h"

namespace limber {
namespace {

Session Open(std::string_view name, const SessionOptions& options = {}) {
  return Session(Program::Load(ReleasedPath(name)).value(), options);
}

void OnThreads(int count, auto body) {
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < count; ++thread) threads.emplace_back(body, thread);
}

TEST(SharedSession, KeepsEachRequestsStateApart) {
  Session session = Open("appender");
  OnThreads(4, [&](int thread) {
    State state = session.NewState();
    for (int step = 1; step <= 100; ++step) {
      ASSERT_EQ(RunAppender(session, thread + 1, &state), absl::OkStatus());
      ASSERT_EQ(state.length(), step * (thread + 1));
    }
    EXPECT_EQ(state.Truncate(3), absl::OkStatus());
    EXPECT_EQ(RunAppender(session, 1, &state), absl::OkStatus());
  });
  EXPECT_EQ(session.StateLength(), 0);
}

TEST(SharedSession, LetsAStatePassFromThreadToThreadAndOutliveIt) {
  std::optional<State> state;
  {
    Session session = Open("appender");
    state = session.NewState();
    for (int step = 0; step < 3; ++step)
      OnThreads(1, [&](int) { EXPECT_EQ(RunAppender(session, 2, &*state), absl::OkStatus()); });
  }
  EXPECT_EQ(state->Truncate(5), absl::OkStatus());
  Session other = Open("appender");
  EXPECT_EQ(RunAppender(other, 1, &*state).code(), absl::StatusCode::kInvalidArgument);
}

TEST(SharedSession, GivesItsOwnStateToOneThreadUntilAReset) {
  Session session = Open("appender");
  ASSERT_EQ(RunAppender(session, 2), absl::OkStatus());
  OnThreads(1, [&](int) {
    EXPECT_TRUE(absl::IsFailedPrecondition(RunAppender(session, 1)));
    EXPECT_TRUE(absl::IsFailedPrecondition(session.TruncateState(1)));
    EXPECT_EQ(session.StateLength(), 2);
    EXPECT_EQ(session.ResetState(), absl::OkStatus());
    EXPECT_EQ(RunAppender(session, 5), absl::OkStatus());
  });
  EXPECT_TRUE(absl::IsFailedPrecondition(RunAppender(session, 1)));
}

TEST(SharedSession, FreesItsOwnStateOnceItsThreadResetsIt) {
  Session session = Open("appender");
  ASSERT_EQ(RunAppender(session, 2), absl::OkStatus());
  ASSERT_EQ(session.ResetState(), absl::OkStatus());
  EXPECT_FALSE(session.Run({}).ok());
  OnThreads(1, [&](int) { EXPECT_EQ(RunAppender(session, 5), absl::OkStatus()); });
}

TEST(SharedSession, RefusesAStateThatIsInUse) {
  Session session = Open("appender");
  State state = session.NewState();
  const float x = 1;
  const int64_t trips = 1;
  auto intrude = [&](const KernelEvent&) {
    EXPECT_TRUE(absl::IsFailedPrecondition(state.Reset()));
    EXPECT_TRUE(absl::IsFailedPrecondition(RunAppender(session, 1, &state)));
  };
  EXPECT_TRUE(
      session
          .Run({TensorView{DType::kFloat32, {1, 1}, &x}, TensorView{DType::kInt64, {}, &trips}},
               {.observer = intrude, .state = &state})
          .ok());
  EXPECT_EQ(state.length(), 1);
}

TEST(SharedSession, CountsIdleStatesAgainstTheLimit) {
  constexpr int64_t kColumns = 1 << 16;
  Session session = Open("appender", {.memory_limit = 10 * kColumns * sizeof(float)});
  std::vector<State> states;
  absl::Status status;
  while (status.ok() && states.size() < 20)
    status = RunAppender(session, kColumns, &states.emplace_back(session.NewState()));
  EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
  EXPECT_GT(states.size(), 3);
  states.clear();
  EXPECT_EQ(RunAppender(session, kColumns), absl::OkStatus());
}

TEST(SharedSession, ServesEveryThreadWithinALimitThatFitsOne) {
  const std::vector<int64_t> ids(1 << 14, 1);
  Session session = Open("scorer", {.memory_limit = 3 << 20});
  OnThreads(4, [&](int) {
    for (int call = 0; call < 30; ++call) EXPECT_EQ(RunScorer(session, ids), absl::OkStatus());
  });
  EXPECT_EQ(RunScorer(session, ids), absl::OkStatus());
}

}  // namespace
}  // namespace limber
