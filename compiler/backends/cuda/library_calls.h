#pragma once

#include <string_view>

#include "compiler/backends/routine_call.h"
#include "compiler/codegen/llvm/kernel_arguments.h"

// The Calls that NVIDIA's libraries serve.
namespace limber {

// This many products of two levels of bytes sum to less than 2^24, so exactly in float32.
inline constexpr int64_t kExactDepth = 256;

struct CublasCall {
  static constexpr std::string_view kRoutine = "cublas";

  cuda::MatMulSizesOf<Symbolic> sizes;
  primitive::Call::Hook epilogue;
};

struct CudnnCall {
  static constexpr std::string_view kRoutine = "cudnn";

  cuda::ConvolutionSizesOf<Symbolic> sizes;
  Pointer<const void> images;
  Pointer<const void> filters;
  Pointer<void> result;
};

inline bool IsLibraryCall(const primitive::Call& call) {
  return call.routine == CublasCall::kRoutine || call.routine == CudnnCall::kRoutine;
}

// Gives float32 [batches, rows, columns], which is undefined if the depth is 0.
struct LibraryProduct {
  Value left;   // [batches, rows, depth]
  Value right;  // [batches, depth, columns], or transposed
  bool right_is_transposed;
  bool allows_tf32;
};
Value CallCublas(Builder& op, const LibraryProduct& product);

// The vector in a hook that adds one element of it to each column, if that is all it does.
Value BiasOf(const primitive::Call::Hook& hook);

// Whether the library can do what `hook` says as it stores its result.
bool LibraryCanApply(const primitive::Call& call, const primitive::Call::Hook& hook);

// Whether cuBLASLt can step through matrices of this shape where they lie.
bool LibraryCanRead(const primitive::Call::Matrices& matrices, Dim rows, Dim columns);

KernelArguments LibraryArguments(const primitive::Call& call);

}  // namespace limber
