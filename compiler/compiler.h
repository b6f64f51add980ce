#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/graph.h"
#include "compiler/target.h"
#include "vm/program_image.h"

namespace limber {

struct CompileOptions {
  // Sees the graph as it came ("import"), and after each pass.
  std::function<void(std::string_view pass, const Graph& graph)> after_pass;
  // For tests: generates the 16-lane kernels of AVX-512, but as AVX2 code.
  bool emulate_avx512 = false;
  Target target;
};

// In order, starting with "import".
std::vector<std::string_view> PassNames();

absl::StatusOr<vm::ProgramImage> CompileGraph(Graph graph, const CompileOptions& options = {});

}  // namespace limber
