#pragma once

#include <string_view>

#include "compiler/codegen/llvm/kernel_arguments.h"

// The Calls that NVIDIA's libraries serve. Their arguments follow the structs of
// kernels/cuda/abi.h.
namespace limber {

inline constexpr std::string_view kCublas = "cublas";
inline constexpr std::string_view kCudnn = "cudnn";

// Whether the library can do what `hook` says as it stores its result.
bool LibraryCanApply(const primitive::Call& call, const primitive::Call::Hook& hook);

// Whether cuBLASLt can step through matrices of this shape where they lie.
bool LibraryCanRead(const primitive::Call::Matrices& matrices, Dim rows, Dim columns);

KernelArguments LibraryArguments(const primitive::Call& call);

}  // namespace limber
