#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/codegen/llvm/expr_emitter.h"
#include "compiler/codegen/loop_nest.h"
#include "compiler/ir/graph.h"

// These give the IR of a kernel's functions. Its entry is named kKernelPlaceholder, and the names
// of the others start with that.
namespace limber {

inline constexpr std::string_view kRoutinePrefix = "routine.";

// Shares the nest among threads if it is enough work.
std::string EmitNestKernel(const LoopNest& nest, const KernelContext& kernel);

// Fills in the routine's arguments and calls it.
std::string EmitCallKernel(const primitive::Call& call, const KernelContext& kernel);

// Those that the kernel calls.
std::vector<std::string> RoutinesOf(const primitive::Call& call);

}  // namespace limber
