#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/emit/code_generator.h"
#include "kernels/cpu/images.h"

namespace limber {

// The distinct kernels of a program, and an image of their machine code for each instruction set
// that it can make use of.
class KernelLibrary : public CodeGenerator {
 public:
  // A base comes right before its extensions.
  KernelLibrary(std::vector<InstructionSet> sets, absl::Span<const cpu::NamedImage> images);

  KernelUse Add(const Node& node) override;

  // Compiles on all cores, to the same bytes however many there are.
  absl::Status Finish(ProgramTables& tables) override;

 private:
  struct Kernel {
    format::KernelT row;
    std::vector<std::string> code;  // LLVM IR, by base
  };

  std::string Module(size_t base, size_t first_kernel) const;
  absl::Status AddImage(const InstructionSet& set, absl::Span<const std::string> objects,
                        ProgramTables& tables) const;

  std::vector<InstructionSet> sets_;
  std::vector<InstructionSet> bases_;  // those with generated code of their own
  absl::Span<const cpu::NamedImage> images_;
  std::vector<Kernel> kernels_;
  absl::flat_hash_map<std::vector<std::string>, uint32_t> numbers_;
  std::set<std::string> routines_;
};

}  // namespace limber
