#include <functional>
#include <limits>

#include "gtest/gtest.h"
#include "tests/reliability/programs.h"
#include "vm/system_memory.h"

namespace limber {
namespace {

using Step = std::function<absl::Status(Session&)>;

// Refuses the first request to the system that `steps` make, then the second, and so on.
void FailEachAllocation(std::string_view name, const std::vector<Step>& steps) {
  const auto program = Program::Load(ReleasedPath(name)).value();
  vm::SystemMemoryLedger& ledger = vm::Ledger();
  const int64_t live = ledger.live;
  int64_t granted = 0;
  for (bool failed = true; failed; ++granted) {
    failed = false;
    {
      Session session(program, {.threads = 1});
      ledger.refuse_from = ledger.requests + granted;
      for (const Step& step : steps) {
        const int64_t length = session.StateLength();
        const absl::Status status = step(session);
        if (status.ok()) continue;
        failed = true;
        ledger.refuse_from = std::numeric_limits<int64_t>::max();
        EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
        EXPECT_EQ(session.StateLength(), length);
        EXPECT_EQ(step(session), absl::OkStatus());
      }
      ledger.refuse_from = std::numeric_limits<int64_t>::max();
    }
    EXPECT_EQ(ledger.live, live);
  }
  EXPECT_GT(granted, 4);
}

TEST(FailingAllocations, OfAModelWhoseSizesDependOnData) {
  FailEachAllocation("scorer", {[](Session& session) { return RunScorer(session, {1, 0, 7}); }});
}

TEST(FailingAllocations, OfAModelWithALoopASequenceAndState) {
  FailEachAllocation("appender", {[](Session& session) { return RunAppender(session, 3); },
                                  [](Session& session) { return RunAppender(session, 500); },
                                  [](Session& session) { return session.ReorderState({0}); },
                                  [](Session& session) { return RunAppender(session, 1); }});
}

}  // namespace
}  // namespace limber
