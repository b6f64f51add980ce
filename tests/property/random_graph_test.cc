// Each random graph is compiled once, and then must agree with the evaluator at every size.

#include "tests/property/random_graph.h"

#include <unistd.h>

#include <csignal>

#include "absl/strings/str_join.h"
#include "base/test_seeds.h"
#include "compiler/passes/passes.h"
#include "compiler/text/printer.h"
#include "tests/property/compiled_graph.h"

namespace limber {
namespace {

constexpr int kDefaultSeeds = 80;
constexpr int kSeedsPerLargeRun = 3;
constexpr int kMaxFailures = 8;

// What is being tried, so that a kernel that crashes is as easy to find as one that is wrong.
std::string attempt;

void ReportCrashes() {
  struct sigaction action = {};
  action.sa_flags = SA_RESETHAND;
  action.sa_handler = [](int) {
    std::ignore = write(STDERR_FILENO, attempt.data(), attempt.size());
  };
  for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigaction(signal, &action, nullptr);
}

std::string Describe(const std::vector<OwnedValue>& inputs) {
  return absl::StrJoin(inputs, " ", [](std::string* text, const OwnedValue& input) {
    *text += DescribeTensor(std::get<Tensor>(input).dtype(), std::get<Tensor>(input).shape());
  });
}

class RandomGraphTest : public CompiledGraphTest {
 protected:
  static absl::Status Check(uint64_t seed) {
    RandomGraph graph = MakeRandomGraph(seed);
    // The evaluator rounds wherever the graph says, and the CPU has leave not to.
    if (GetParam() != "Cuda") KeepFloat32(graph.graph);
    const std::string source = Print(graph.graph);
    std::string text;
    auto note = [&](std::string_view pass, const Graph& changed) {
      text = absl::StrCat(source, "which after ", pass, " is\n", Print(changed));
      attempt = absl::StrCat("seed ", seed, ", compiling\n", text);
    };
    absl::StatusOr<Session> session = Compile(MakeRandomGraph(seed).graph, {.after_pass = note});
    if (!session.ok()) return session.status();

    Random random(seed);
    for (const auto& sizes : ChooseSizes(graph, random, seed % kSeedsPerLargeRun == 0)) {
      const std::vector<OwnedValue> inputs = MakeInputs(graph, sizes, random);
      attempt = absl::StrCat("seed ", seed, ", on ", Describe(inputs), "\n", text);
      const absl::Status status = RunAndCompare(*session, graph.graph, inputs);
      if (!status.ok()) return status;
    }
    return absl::OkStatus();
  }
};

TEST_P(RandomGraphTest, AgreesWithTheEvaluator) {
  ReportCrashes();
  int failures = 0;
  for (uint64_t seed : TestSeeds(kDefaultSeeds)) {
    const absl::Status status = Check(seed);
    if (status.ok()) continue;
    ADD_FAILURE() << status.message() << "\n" << attempt;
    if (++failures == kMaxFailures) break;
  }
  attempt.clear();
}

INSTANTIATE_TEST_SUITE_P(, RandomGraphTest, testing::ValuesIn(kBackEnds), CompiledGraphTest::Name);

}  // namespace
}  // namespace limber
