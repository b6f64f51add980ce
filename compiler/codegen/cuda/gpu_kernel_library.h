#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/codegen/llvm/kernel_arguments.h"

namespace limber {

// Whether a Generate or an Update is better done on the GPU than not at all. It is not if it calls
// the C library, is one long sequence of steps, or has more arguments than a kernel takes.
bool HasGpuForm(const Node& node);

// The distinct GPU kernels of a program, and their PTX.
class GpuKernelLibrary {
 public:
  struct Kernel {
    std::string name;
    std::string library;  // that serves it, if it is not generated
    size_t buffer_count;
    size_t size_count;
  };

  KernelUse Add(const Node& node);

  const std::vector<Kernel>& kernels() const { return kernels_; }

  absl::StatusOr<std::string> Compile() const;

 private:
  std::vector<Kernel> kernels_;
  absl::flat_hash_map<std::string, uint32_t> numbers_;
  std::string module_;  // LLVM IR
};

}  // namespace limber
