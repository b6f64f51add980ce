#pragma once

#include <vector>

#include "compiler/codegen/llvm/expr_emitter.h"

namespace limber {

// Emits the loops of a nest over a box of its domain, which must not be empty.
void WriteNest(LlvmFunction& code, ExprEmitter& emitter, LoopNest nest,
               const std::vector<LoopBounds>& box);

}  // namespace limber
