#pragma once

#include "compiler/codegen/cuda/thread_emitter.h"

// The kinds of generated GPU kernel. Each returns the number of blocks that it has work for.
namespace limber {

Dim EmitGpuNest(ThreadEmitter& thread, const LoopNest& nest);

// The arguments of `call` are those of cpu::AttentionArguments, and then the type that the
// products' factors are rounded to. Both depths are fixed, and at most this.
inline constexpr int64_t kMaxGpuHeadDepth = 128;
Dim EmitGpuAttention(ThreadEmitter& thread, const primitive::Call& call, FlatBuffers& buffers);

}  // namespace limber
