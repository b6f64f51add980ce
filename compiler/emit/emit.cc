#include "compiler/emit/emit.h"

#include "base/status_macros.h"
#include "compiler/emit/bytecode_emitter.h"
#include "compiler/emit/program_tables.h"

namespace limber {

absl::StatusOr<vm::ProgramImage> EmitProgram(const Graph& graph, std::vector<CpuTarget> targets) {
  KernelLibrary kernels(std::move(targets));
  ProgramTables tables(graph);
  EmitBytecode(graph, kernels, tables);

  for (const KernelLibrary::Kernel& kernel : kernels.kernels()) {
    format::KernelT& row = AddRow(tables.contents().kernels);
    row.name = kernel.name;
    row.buffer_count = kernel.buffer_count;
    row.size_count = kernel.size_count;
  }
  LIMBER_ASSIGN_OR_RETURN(std::vector<KernelLibrary::Image> images, kernels.Compile());
  for (KernelLibrary::Image& image : images) {
    format::CodeImageT& row = AddRow(tables.contents().images);
    row.instruction_set = image.instruction_set == cpu::InstructionSet::kAvx512
                              ? format::InstructionSet::Avx512
                              : format::InstructionSet::Avx2;
    const auto code = std::make_shared<std::vector<std::byte>>(std::move(image.code));
    row.segment = tables.AddSegment({*code, code});
    row.entries = std::move(image.entries);
  }
  return tables.TakeImage();
}

}  // namespace limber
