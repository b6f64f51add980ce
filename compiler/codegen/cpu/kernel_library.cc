#include "compiler/codegen/cpu/kernel_library.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "compiler/codegen/cpu/image_linker.h"
#include "compiler/codegen/cpu/kernel_emitter.h"
#include "compiler/codegen/llvm/machine_code.h"

namespace limber {
namespace {

// The unit of work for a thread of the compiler.
constexpr size_t kKernelsPerModule = 16;

std::string EntryName(size_t kernel) { return absl::StrCat("kernel", kernel); }

void RunInParallel(size_t count, absl::FunctionRef<void(size_t)> job) {
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t number = next++; number < count; number = next++) job(number);
  };
  std::vector<std::jthread> threads;
  for (size_t i = 1; i < std::min<size_t>(count, std::thread::hardware_concurrency()); ++i)
    threads.emplace_back(work);
  work();
}

}  // namespace

KernelUse KernelLibrary::Add(const Node& node) {
  KernelUse use;
  FlatBuffers buffers;
  std::vector<std::string> code;
  if (const auto* call = node.As<primitive::Call>()) {
    routines_.insert(call->routine);
    use.operations = call->flops;
    for (CpuTarget target : targets_)
      code.push_back(EmitCallKernel(*call, {buffers, use.arguments, target.vector_lanes}));
  } else {
    const LoopNest nest = LowerNode(node, buffers);
    use.operations = Work(nest);
    for (CpuTarget target : targets_)
      code.push_back(EmitNestKernel(nest, {buffers, use.arguments, target.vector_lanes}));
  }
  const auto [entry, is_new] = numbers_.try_emplace(code, kernels_.size());
  use.kernel = entry->second;
  if (is_new) {
    kernels_.push_back({absl::StrCat(KindOf(node), "_", use.kernel),
                        use.arguments.buffers.items().size(), use.arguments.sizes.items().size(),
                        std::move(code)});
  }
  return use;
}

std::string KernelLibrary::Module(size_t target, size_t first_kernel) const {
  const int vector_bits = targets_[target].vector_lanes * 32;
  std::string module =
      absl::StrCat(R"(attributes #0 = { nounwind "no-builtins" "no-jump-tables"="true" )",
                   R"("prefer-vector-width"=")", vector_bits, "\" }\n", FaultReporter());
  for (const std::string& routine : routines_) {
    absl::StrAppend(&module, "declare hidden void @", kRoutinePrefix, routine, "(ptr, ptr)\n");
  }
  for (size_t kernel = first_kernel;
       kernel < std::min(first_kernel + kKernelsPerModule, kernels_.size()); ++kernel) {
    module += absl::StrReplaceAll(kernels_[kernel].code[target],
                                  {{kKernelPlaceholder, "@" + EntryName(kernel)}});
  }
  return module;
}

absl::StatusOr<std::vector<KernelLibrary::Image>> KernelLibrary::Compile() const {
  const size_t modules = (kernels_.size() + kKernelsPerModule - 1) / kKernelsPerModule;
  std::vector<absl::StatusOr<std::string>> objects(targets_.size() * modules);
  RunInParallel(objects.size(), [&](size_t job) {
    const size_t target = job / modules;
    const bool has_avx512 = targets_[target].instruction_set == cpu::InstructionSet::kAvx512;
    objects[job] = CompileToObject(Module(target, job % modules * kKernelsPerModule),
                                   has_avx512 ? "x86-64-v4" : "x86-64-v3");
  });

  std::vector<Image> images;
  for (size_t target = 0; target < targets_.size(); ++target) {
    Image& image = images.emplace_back(targets_[target].instruction_set);
    ImageLinker linker;
    for (const std::string& routine : routines_) {
      linker.AddFlat(absl::StrCat(kRoutinePrefix, routine),
                     cpu::RoutineImage(routine, image.instruction_set));
    }
    for (size_t module = 0; module < modules; ++module) {
      LIMBER_ASSIGN_OR_RETURN(const std::string object,
                              std::move(objects[target * modules + module]));
      LIMBER_RETURN_IF_ERROR(linker.AddObject(object));
    }
    for (size_t kernel = 0; kernel < kernels_.size(); ++kernel)
      image.entries.push_back(linker.OffsetOf(EntryName(kernel)));
    image.code = linker.TakeImage();
  }
  return images;
}

}  // namespace limber
