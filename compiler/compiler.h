#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/backend.h"
#include "compiler/ir/graph.h"
#include "compiler/target.h"
#include "kernels/cpu/images.h"
#include "vm/program_image.h"

namespace limber {

struct CompileOptions {
  // Sees the graph as it came ("import"), and after each pass.
  std::function<void(std::string_view pass, const Graph& graph)> after_pass;
  Explain explain;
  // Whether to verify the IR after each pass.
  bool verify = false;
  // Whether the user has said that the padding is not needed, so that any deep mask counts as one.
  bool skips_padding = false;
  std::optional<cpu::Emulation> emulation;
  Target target;
};

// In order, starting with "import".
std::vector<std::string_view> PassNames();

// Refuses a precision that the device does not offer.
absl::Status CheckTarget(const Target& target);

absl::StatusOr<vm::ProgramImage> CompileGraph(Graph graph, const CompileOptions& options = {});

}  // namespace limber
