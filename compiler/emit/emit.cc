#include "compiler/emit/emit.h"

#include "base/status_macros.h"
#include "compiler/codegen/cuda/library_calls.h"
#include "compiler/emit/bytecode_emitter.h"
#include "compiler/emit/program_tables.h"

namespace limber {
namespace {

format::KernelT& AddKernel(std::vector<std::unique_ptr<format::KernelT>>& table,
                           const auto& kernel) {
  format::KernelT& row = AddRow(table);
  row.name = kernel.name;
  row.buffer_count = kernel.buffer_count;
  row.size_count = kernel.size_count;
  return row;
}

absl::Status AddCpuCode(const KernelLibrary& kernels, ProgramTables& tables) {
  for (const KernelLibrary::Kernel& kernel : kernels.kernels())
    AddKernel(tables.contents().kernels, kernel);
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
  return absl::OkStatus();
}

absl::Status AddGpuCode(const GpuKernelLibrary& kernels, ProgramTables& tables) {
  format::GpuCodeT& code = *(tables.contents().gpu = std::make_unique<format::GpuCodeT>());
  for (const GpuKernelLibrary::Kernel& kernel : kernels.kernels()) {
    AddKernel(code.kernels, kernel).routine = kernel.library == kCublas ? format::Routine::MatMul
                                              : kernel.library == kCudnn
                                                  ? format::Routine::Convolution
                                                  : format::Routine::Generated;
  }
  LIMBER_ASSIGN_OR_RETURN(std::string text, kernels.Compile());
  const auto ptx = std::make_shared<std::string>(std::move(text));
  code.segment =
      tables.AddSegment({{reinterpret_cast<const std::byte*>(ptx->c_str()), ptx->size() + 1}, ptx});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<vm::ProgramImage> EmitProgram(const Graph& graph, std::vector<CpuTarget> targets,
                                             Device device) {
  KernelLibraries kernels{KernelLibrary(std::move(targets))};
  ProgramTables tables(graph);
  EmitBytecode(graph, kernels, tables);
  LIMBER_RETURN_IF_ERROR(AddCpuCode(kernels.cpu, tables));
  if (device == Device::kCuda) LIMBER_RETURN_IF_ERROR(AddGpuCode(kernels.gpu, tables));
  return tables.TakeImage();
}

}  // namespace limber
