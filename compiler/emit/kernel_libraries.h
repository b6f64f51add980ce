#pragma once

#include "compiler/codegen/cpu/kernel_library.h"
#include "compiler/codegen/cuda/gpu_kernel_library.h"

namespace limber {

struct KernelLibraries {
  KernelUse Add(const Node& node) {
    return node.device == Device::kCpu ? cpu.Add(node) : gpu.Add(node);
  }

  KernelLibrary cpu;
  GpuKernelLibrary gpu;
};

}  // namespace limber
