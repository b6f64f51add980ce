#include "vm/cuda/module.h"

#include <algorithm>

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
    module->longest_record_ = std::max<size_t>(
        module->longest_record_, kRecordHeadWords + kernel->buffer_count + kernel->size_count);
    const bool is_product = kernel->routine == format::Routine::MatMul;
    if (is_product) LIMBER_RETURN_IF_ERROR(MatMul::OpenLibrary());
    if (kernel->routine == format::Routine::Convolution)
      LIMBER_RETURN_IF_ERROR(Convolution::OpenLibrary());
    CUfunction& function = module->functions_.emplace_back();
    if (kernel->routine == format::Routine::Generated || (is_product && code.reads_records)) {
      LIMBER_RETURN_IF_ERROR(
          Check(driver->cuModuleGetFunction(&function, module->module_, kernel->name.c_str()),
                "find a kernel"));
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
