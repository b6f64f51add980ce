#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/compiler.h"
#include "gtest/gtest.h"
#include "vm/session.h"

namespace limber {

// Runs once with the code for this machine, and once with 16 lanes emulated on AVX2.
class CompiledGraphTest : public testing::TestWithParam<bool> {
 public:
  static std::string Name(const testing::TestParamInfo<bool>& emulated) {
    return emulated.param ? "Emulated" : "Native";
  }

 protected:
  // Names the graph's inputs and outputs if it has not.
  static absl::StatusOr<Session> Compile(Graph graph, CompileOptions options = {});
};

// Says how the session's answer differs from the reference evaluator's for `graph`, if it does.
absl::Status RunAndCompare(Session& session, const Graph& graph,
                           const std::vector<OwnedValue>& inputs);

}  // namespace limber
