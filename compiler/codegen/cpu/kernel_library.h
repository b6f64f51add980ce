#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/codegen/llvm/kernel_arguments.h"
#include "compiler/ir/graph.h"
#include "kernels/cpu/images.h"

namespace limber {

struct CpuTarget {
  cpu::InstructionSet instruction_set;
  int vector_lanes;
};

inline constexpr CpuTarget kAvx2Target = {cpu::InstructionSet::kAvx2, 8};
inline constexpr CpuTarget kAvx512Target = {cpu::InstructionSet::kAvx512, 16};

// The distinct kernels of a program, and their machine code for each target.
class KernelLibrary {
 public:
  struct Kernel {
    std::string name;
    size_t buffer_count;
    size_t size_count;
    std::vector<std::string> code;  // LLVM IR, by target
  };

  struct Image {
    cpu::InstructionSet instruction_set;
    std::vector<std::byte> code;
    std::vector<uint64_t> entries;  // by kernel
  };

  explicit KernelLibrary(std::vector<CpuTarget> targets) : targets_(std::move(targets)) {}

  // `node` is a Generate, an Update or a Call.
  KernelUse Add(const Node& node);

  const std::vector<Kernel>& kernels() const { return kernels_; }

  // Compiles on all cores, to the same bytes however many there are.
  absl::StatusOr<std::vector<Image>> Compile() const;

 private:
  std::string Module(size_t target, size_t first_kernel) const;

  std::vector<CpuTarget> targets_;
  std::vector<Kernel> kernels_;
  absl::flat_hash_map<std::vector<std::string>, uint32_t> numbers_;
  std::set<std::string> routines_;
};

}  // namespace limber
