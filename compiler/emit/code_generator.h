#pragma once

#include "absl/status/status.h"
#include "compiler/codegen/llvm/kernel_arguments.h"
#include "compiler/emit/program_tables.h"

namespace limber {

// The distinct kernels of one program, and their code for a target.
class CodeGenerator {
 public:
  virtual ~CodeGenerator() = default;

  // `node` is a Generate, an Update or a Call.
  virtual KernelUse Add(const Node& node) = 0;

  // Compiles the kernels, and adds them to the program.
  virtual absl::Status Finish(ProgramTables& tables) = 0;
};

// The program's row for the kernel that `node` is the first to use.
inline format::KernelT KernelRow(std::string_view prefix, const Node& node, const KernelUse& use) {
  format::KernelT row;
  row.name = absl::StrCat(prefix, KindOf(node), "_", use.kernel);
  row.buffer_count = use.arguments.buffers.items().size();
  row.size_count = use.arguments.sizes.items().size();
  return row;
}

}  // namespace limber
