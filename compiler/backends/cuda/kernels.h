#pragma once

#include "compiler/backends/cuda/calls.h"
#include "compiler/backends/cuda/library_calls.h"
#include "compiler/backends/cuda/thread_emitter.h"

// The kinds of generated GPU kernel, each in the file of its name. Each returns the number of
// blocks that it has work for.
namespace limber {

// `cast`, if there is one, is a flat tensor that gets the same elements as the nest's target.
Dim EmitNestKernel(ThreadEmitter& thread, const LoopNest& nest, Value cast = {});

Dim EmitAttentionKernel(ThreadEmitter& thread, const GpuAttentionCall& call);
Dim EmitProductsKernel(ThreadEmitter& thread, const primitive::Call& call);
Dim EmitMergeKernel(ThreadEmitter& thread, const GpuMergeCall& call);

// For the runs in which cuBLASLt has no algorithm. It takes the library's own arguments, and
// numbers them in `arguments`.
void EmitPlainProductKernel(ThreadEmitter& thread, const CublasCall& call,
                            KernelArguments& arguments);

}  // namespace limber
