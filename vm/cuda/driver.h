#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "external/environment/cuda.h"
#include "vm/system_memory.h"

namespace limber::cuda {

#define LIMBER_DRIVER_FUNCTIONS(X) \
  X(cuCtxPopCurrent)               \
  X(cuCtxPushCurrent)              \
  X(cuCtxSynchronize)              \
  X(cuDeviceGet)                   \
  X(cuDevicePrimaryCtxRetain)      \
  X(cuDeviceTotalMem)              \
  X(cuDriverGetVersion)            \
  X(cuGetErrorName)                \
  X(cuGraphDestroy)                \
  X(cuGraphExecDestroy)            \
  X(cuGraphInstantiateWithFlags)   \
  X(cuGraphLaunch)                 \
  X(cuInit)                        \
  X(cuLaunchKernel)                \
  X(cuMemAlloc)                    \
  X(cuMemFree)                     \
  X(cuMemcpy2DAsync)               \
  X(cuMemcpyDtoDAsync)             \
  X(cuMemcpyDtoHAsync)             \
  X(cuMemcpyHtoDAsync)             \
  X(cuMemsetD8Async)               \
  X(cuModuleGetFunction)           \
  X(cuModuleLoadData)              \
  X(cuModuleUnload)                \
  X(cuStreamBeginCapture)          \
  X(cuStreamCreate)                \
  X(cuStreamDestroy)               \
  X(cuStreamEndCapture)            \
  X(cuStreamSynchronize)

// The CUDA driver, on the first GPU that the process can see. Limber shares that GPU's primary
// context with other libraries, such as PyTorch.
struct Driver {
#define LIMBER_DRIVER_FUNCTION(name) decltype(&::name) name = nullptr;
  LIMBER_DRIVER_FUNCTIONS(LIMBER_DRIVER_FUNCTION)
#undef LIMBER_DRIVER_FUNCTION

  CUcontext context = nullptr;
  size_t memory_bytes = 0;
  absl::Status status;  // Nothing else may be used unless this is OK.
};

// Opens it on the first call.
const Driver& TheDriver();

// The driver, with its context current on this thread for as long as this lives.
class Context {
 public:
  Context() { TheDriver().cuCtxPushCurrent(TheDriver().context); }
  Context(const Context&) = delete;
  ~Context() { TheDriver().cuCtxPopCurrent(&popped_); }

  const Driver* operator->() const { return &TheDriver(); }

 private:
  CUcontext popped_ = nullptr;
};

// `action` completes "cannot ...".
absl::Status Check(CUresult result, std::string_view action);

inline CUdeviceptr Address(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

inline constexpr std::string_view kOutOfMemoryRemedy =
    "free some of the GPU's memory, use smaller inputs, or compile with --precision fp16";

// Null if the GPU has no room. Work that uses the memory must have been submitted before it is
// freed.
vm::SystemMemory AllocateMemory(size_t bytes);

}  // namespace limber::cuda
