#pragma once

#include <vector>

#include "compiler/codegen/llvm/expr_emitter.h"

namespace limber {

// As WriteNest, a patch at a time. The transposed loads of a patch first go to the stack, a square
// at a time through registers, so that memory is read and written in runs. Patches may overlap, so
// the nest must not read what it writes.
void WriteTiledNest(LlvmFunction& code, ExprEmitter& emitter, const LoopNest& nest,
                    const Transposition& transposition, const std::vector<LoopBounds>& box);

}  // namespace limber
