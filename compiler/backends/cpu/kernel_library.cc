#include "compiler/backends/cpu/kernel_library.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "compiler/backends/cpu/image_linker.h"
#include "compiler/backends/cpu/kernel_emitter.h"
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

KernelLibrary::KernelLibrary(std::vector<InstructionSet> sets,
                             absl::Span<const cpu::NamedImage> images)
    : sets_(std::move(sets)), images_(images) {
  std::ranges::unique_copy(sets_, std::back_inserter(bases_), {}, &InstructionSet::base);
}

KernelUse KernelLibrary::Add(const Node& node) {
  KernelUse use;
  FlatBuffers buffers;
  std::vector<std::string> code;
  if (const auto* call = node.As<primitive::Call>()) {
    for (const std::string& routine : RoutinesOf(*call)) routines_.insert(routine);
    use.operations = call->flops;
    for (const InstructionSet& base : bases_)
      code.push_back(EmitCallKernel(*call, {buffers, use.arguments, base.lanes}));
  } else {
    const LoopNest nest = LowerNode(node, buffers);
    use.operations = Work(nest);
    for (const InstructionSet& base : bases_)
      code.push_back(EmitNestKernel(nest, {buffers, use.arguments, base.lanes}));
  }
  const auto [entry, is_new] = numbers_.try_emplace(code, kernels_.size());
  use.kernel = entry->second;
  if (is_new) {
    kernels_.push_back({KernelRow("", node, use), std::move(code)});
  }
  return use;
}

std::string KernelLibrary::Module(size_t base, size_t first_kernel) const {
  const int vector_bits = bases_[base].lanes * 32;
  std::string module =
      absl::StrCat(R"(attributes #0 = { nounwind "no-builtins" "no-jump-tables"="true" )",
                   R"("prefer-vector-width"=")", vector_bits, "\" }\n", FaultReporter());
  for (const std::string& routine : routines_) {
    absl::StrAppend(&module, "declare hidden void @", kRoutinePrefix, routine, "(ptr, ptr, ptr)\n");
  }
  for (size_t kernel = first_kernel;
       kernel < std::min(first_kernel + kKernelsPerModule, kernels_.size()); ++kernel) {
    module += absl::StrReplaceAll(kernels_[kernel].code[base],
                                  {{kKernelPlaceholder, "@" + EntryName(kernel)}});
  }
  return module;
}

absl::Status KernelLibrary::AddImage(const InstructionSet& set,
                                     absl::Span<const std::string> objects,
                                     ProgramTables& tables) const {
  ImageLinker linker;
  bool is_needed = std::ranges::count(bases_, set.name, &InstructionSet::name) != 0;
  for (const std::string& routine : routines_) {
    const cpu::NamedImage* image = cpu::FindImage(routine, set, images_);
    CHECK(image != nullptr) << "no routine is called " << routine;
    is_needed |= image->instruction_set == set.name;
    linker.AddFlat(absl::StrCat(kRoutinePrefix, routine), image->bytes());
  }
  if (!is_needed) return absl::OkStatus();
  for (const std::string& object : objects) LIMBER_RETURN_IF_ERROR(linker.AddObject(object));

  format::CodeImageT& row = AddRow(tables.contents().images);
  row.instruction_set = set.number;
  for (size_t kernel = 0; kernel < kernels_.size(); ++kernel)
    row.entries.push_back(linker.OffsetOf(EntryName(kernel)));
  const auto code = std::make_shared<std::vector<std::byte>>(linker.TakeImage());
  row.segment = tables.AddSegment({*code, code});
  return absl::OkStatus();
}

absl::Status KernelLibrary::Finish(ProgramTables& tables) {
  for (const Kernel& kernel : kernels_) AddRow(tables.contents().kernels) = kernel.row;
  const size_t modules = (kernels_.size() + kKernelsPerModule - 1) / kKernelsPerModule;
  std::vector<absl::StatusOr<std::string>> compiled(bases_.size() * modules);
  RunInParallel(compiled.size(), [&](size_t job) {
    const InstructionSet& base = bases_[job / modules];
    compiled[job] = CompileToObject(Module(job / modules, job % modules * kKernelsPerModule),
                                    base.triple, base.processor);
  });

  absl::flat_hash_map<std::string_view, std::vector<std::string>> objects;  // by base
  for (size_t job = 0; job < compiled.size(); ++job) {
    LIMBER_ASSIGN_OR_RETURN(objects[bases_[job / modules].base].emplace_back(),
                            std::move(compiled[job]));
  }
  for (const InstructionSet& set : sets_)
    LIMBER_RETURN_IF_ERROR(AddImage(set, objects[set.base], tables));
  return absl::OkStatus();
}

}  // namespace limber
