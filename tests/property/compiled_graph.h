#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/compiler.h"
#include "gtest/gtest.h"
#include "vm/session.h"

namespace limber {

// "Native" is the code for this machine, and "Cuda" needs a GPU or //tests/cuda/simulator. The name
// of an instruction set stands for its emulation, and "Emulated" for that of the best.
inline constexpr std::array<std::string_view, 3> kBackEnds = {"Native", "Emulated", "Cuda"};

class CompiledGraphTest : public testing::TestWithParam<std::string_view> {
 public:
  static std::string Name(const testing::TestParamInfo<ParamType>& back_end) {
    return std::string(back_end.param);
  }

 protected:
  // Names the graph's inputs and outputs if it has not.
  static absl::StatusOr<Session> Compile(Graph graph, CompileOptions options = {});

  // Says how the session's answer differs from the reference evaluator's for `graph`, if it does.
  static absl::Status RunAndCompare(Session& session, const Graph& graph,
                                    const std::vector<OwnedValue>& inputs);

  static Device device() { return GetParam() == "Cuda" ? Device::kCuda : Device::kCpu; }
};

}  // namespace limber
