#pragma once

#include "absl/status/statusor.h"
#include "compiler/emit/code_generator.h"
#include "compiler/ir/graph.h"
#include "vm/program_image.h"

namespace limber {

// Turns a lowered graph into bytecode, shape functions, constants and machine code.
absl::StatusOr<vm::ProgramImage> EmitProgram(const Graph& graph, CodeGenerator& kernels);

}  // namespace limber
