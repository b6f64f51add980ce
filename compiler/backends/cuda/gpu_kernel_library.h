#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/emit/code_generator.h"

namespace limber {

// Whether a Generate or an Update belongs on the GPU. One long sequence of steps does not.
bool HasGpuForm(const Node& node);

// The distinct GPU kernels of a program, and their PTX. `host` takes those of the CPU.
class GpuKernelLibrary : public CodeGenerator {
 public:
  explicit GpuKernelLibrary(std::unique_ptr<CodeGenerator> host) : host_(std::move(host)) {}

  KernelUse Add(const Node& node) override;
  absl::Status Finish(ProgramTables& tables) override;

 private:
  absl::StatusOr<std::string> Compile() const;

  std::unique_ptr<CodeGenerator> host_;
  std::vector<format::KernelT> kernels_;
  absl::flat_hash_map<std::string, uint32_t> numbers_;
  std::string module_;  // LLVM IR
};

}  // namespace limber
