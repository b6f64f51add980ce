#pragma once

#include "compiler/backends/cuda/thread_emitter.h"
#include "compiler/backends/routine_call.h"

// The kinds of generated GPU kernel. Each returns the number of blocks that it has work for.
namespace limber {

Dim EmitGpuNest(ThreadEmitter& thread, const LoopNest& nest);

struct GpuAttentionCall {
  cpu::AttentionCall<Symbolic> attention;
  DType factor_type;  // what the products' factors are rounded to
};

// Both depths are fixed, and at most this.
inline constexpr int64_t kMaxGpuHeadDepth = 128;
Dim EmitGpuAttention(ThreadEmitter& thread, const primitive::Call& call, FlatBuffers& buffers);

}  // namespace limber
