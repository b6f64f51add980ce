#include "vm/cuda/module.h"

#include "base/status_macros.h"
#include "vm/cuda/convolution.h"
#include "vm/cuda/matmul.h"

namespace limber::cuda {

absl::StatusOr<std::unique_ptr<const Module>> Module::Load(const vm::ProgramImage& image) {
  LIMBER_RETURN_IF_ERROR(TheDriver().status);
  const format::GpuCodeT& code = *image.contents.gpu;
  std::unique_ptr<Module> module(new Module(code));
  const Context driver;
  LIMBER_RETURN_IF_ERROR(
      Check(driver->cuModuleLoadData(&module->module_, image.segments[code.segment].bytes.data()),
            "load the kernels, which need compute capability 8.0 and CUDA 12 or newer"));
  for (const auto& kernel : code.kernels) {
    CUfunction& function = module->functions_.emplace_back();
    switch (kernel->routine) {
      case format::Routine::Generated:
        LIMBER_RETURN_IF_ERROR(
            Check(driver->cuModuleGetFunction(&function, module->module_, kernel->name.c_str()),
                  "find a kernel"));
        break;
      case format::Routine::MatMul: LIMBER_RETURN_IF_ERROR(MatMul::OpenLibrary()); break;
      case format::Routine::Convolution: LIMBER_RETURN_IF_ERROR(Convolution::OpenLibrary()); break;
    }
  }
  return module;
}

Module::~Module() {
  if (module_ != nullptr) Context()->cuModuleUnload(module_);
}

absl::StatusOr<vm::SystemMemory> Upload(absl::Span<const std::byte> bytes) {
  constexpr std::string_view kAction = "copy the weights to the GPU";
  vm::SystemMemory memory = AllocateMemory(bytes.size());
  if (!memory) return Check(CUDA_ERROR_OUT_OF_MEMORY, kAction);
  // The sessions' streams wait for the legacy stream.
  LIMBER_RETURN_IF_ERROR(Check(Context()->cuMemcpyHtoDAsync(Address(memory.get()), bytes.data(),
                                                            bytes.size(), CU_STREAM_LEGACY),
                               kAction));
  return memory;
}

}  // namespace limber::cuda
