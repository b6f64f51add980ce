#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/codegen/cpu/kernel_library.h"
#include "compiler/ir/graph.h"
#include "vm/program_image.h"

namespace limber {

// Turns a lowered graph into bytecode, shape functions, constants and machine code.
absl::StatusOr<vm::ProgramImage> EmitProgram(const Graph& graph, std::vector<CpuTarget> targets,
                                             Device device = Device::kCpu);

}  // namespace limber
