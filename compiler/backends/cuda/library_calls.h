#pragma once

#include <string_view>

#include "compiler/backends/routine_call.h"
#include "compiler/codegen/llvm/kernel_arguments.h"

// The Calls that NVIDIA's libraries serve.
namespace limber {

inline constexpr std::string_view kCublas = "cublas";
inline constexpr std::string_view kCudnn = "cudnn";

struct CublasCall {
  cuda::MatMulSizesOf<Symbolic> sizes;
  primitive::Call::Hook epilogue;
};

struct CudnnCall {
  cuda::ConvolutionSizesOf<Symbolic> sizes;
  Pointer<const void> images;
  Pointer<const void> filters;
  Pointer<void> result;
};

// Whether the library can do what `hook` says as it stores its result.
bool LibraryCanApply(const primitive::Call& call, const primitive::Call::Hook& hook);

// Whether cuBLASLt can step through matrices of this shape where they lie.
bool LibraryCanRead(const primitive::Call::Matrices& matrices, Dim rows, Dim columns);

KernelArguments LibraryArguments(const primitive::Call& call);

}  // namespace limber
