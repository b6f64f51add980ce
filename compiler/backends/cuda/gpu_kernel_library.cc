#include "compiler/backends/cuda/gpu_kernel_library.h"

#include <cstddef>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "compiler/backends/cuda/kernels.h"
#include "compiler/backends/cuda/library_calls.h"
#include "compiler/codegen/llvm/machine_code.h"
#include "compiler/ir/rewrite.h"
#include "kernels/abi.h"
#include "kernels/cuda/abi.h"

namespace limber {
namespace {

// One GPU thread takes longer over more steps than this than the CPU and two copies do.
constexpr int64_t kMaxLoneSteps = 256;

// A kernel's body finds its arguments in an abi::Launch, as on the CPU, and this after it.
constexpr size_t kSiteBaseOffset = sizeof(abi::Launch);

// Fills that from the kernel's parameters. Once the body is inlined, nothing is left of it.
std::string EmitEntry(const KernelArguments& arguments) {
  std::vector<LlvmValue> parameters = {{kPointer, "%fault"}, {kI64, "%site_base"}};
  auto declare = [&](size_t count, LlvmType type) {
    std::vector<LlvmValue> values;
    while (values.size() < count)
      values.push_back(parameters.emplace_back(type, absl::StrCat("%p", parameters.size())));
    return values;
  };
  const std::vector<LlvmValue> buffers = declare(arguments.buffers.items().size(), kPointer);
  const std::vector<LlvmValue> sizes = declare(arguments.sizes.items().size(), kI64);
  LlvmFunction code(absl::StrCat("ptx_kernel void ", kKernelPlaceholder, "(",
                                 absl::StrJoin(parameters, ", "), ")"));
  const LlvmValue launch = code.Struct(
      {code.Struct(buffers), code.Struct(sizes), {kPointer, "null"}, parameters[0], parameters[1]});
  code.Do("call void ", kKernelPlaceholder, "_body(", launch, ")");
  return absl::StrReplaceAll(code.Finish(), {{"define hidden", "define"}, {" #0 {", " #1 {"}});
}

std::string Generate(const Node& node, KernelUse& use) {
  FlatBuffers buffers;
  const KernelContext context = {buffers, use.arguments, /*vector_lanes=*/1, cuda::kAlignment};
  LlvmFunction code(absl::StrCat("void ", kKernelPlaceholder, "_body(ptr %launch)"));
  ThreadEmitter thread(code, context);
  Dim blocks;
  if (const auto* call = node.As<primitive::Call>()) {
    blocks = EmitGpuAttention(thread, *call, buffers);
  } else {
    const LoopNest nest = LowerNode(node, buffers);
    use.operations = Work(nest);
    blocks = EmitGpuNest(thread, nest);
  }
  use.arguments.sizes.Append(blocks);
  return absl::StrCat(thread.globals(), code.Finish(), EmitEntry(use.arguments));
}

}  // namespace

bool HasGpuForm(const Node& node) {
  FlatBuffers buffers;
  const LoopNest nest = LowerNode(node, buffers);
  Dim steps = 1;
  for (Dim variable : nest.variables) steps *= variable.extent();
  if (nest.sequential && nest.independent.empty() && !(steps <= kMaxLoneSteps).proved())
    return false;
  for (Expr expr : {nest.guard, nest.offset, nest.element}) {
    if (expr.Contains(Op::kMath)) return false;
  }
  // Each tensor may bring a size for each axis, and one more to tell where it starts.
  int64_t arguments = nest.variables.rank() + 1;
  for (Value used : Uses(node))
    arguments += 2 + std::ranges::count_if(used.shape(), [](Dim size) { return !size.constant(); });
  return 2 * arguments < cuda::kMaxArguments;
}

KernelUse GpuKernelLibrary::Add(const Node& node) {
  if (node.device == Device::kCpu) return host_->Add(node);
  KernelUse use;
  const auto* call = node.As<primitive::Call>();
  const bool is_library = call != nullptr && (call->routine == kCublas || call->routine == kCudnn);
  if (call != nullptr) use.operations = call->flops;
  if (is_library) use.arguments = LibraryArguments(*call);
  const std::string code = is_library
                               ? absl::StrCat(call->routine, use.arguments.buffers.items().size())
                               : Generate(node, use);

  const auto [entry, is_new] = numbers_.try_emplace(code, kernels_.size());
  use.kernel = entry->second;
  if (!is_new) return use;
  format::KernelT& kernel = kernels_.emplace_back(KernelRow("gpu_", node, use));
  if (is_library) {
    kernel.routine =
        call->routine == kCublas ? format::Routine::MatMul : format::Routine::Convolution;
  } else {
    module_ += absl::StrReplaceAll(code, {{kKernelPlaceholder, "@" + kernel.name}});
  }
  return use;
}

absl::Status GpuKernelLibrary::Finish(ProgramTables& tables) {
  LIMBER_RETURN_IF_ERROR(host_->Finish(tables));
  format::GpuCodeT& code = *(tables.contents().gpu = std::make_unique<format::GpuCodeT>());
  for (const format::KernelT& kernel : kernels_) AddRow(code.kernels) = kernel;
  LIMBER_ASSIGN_OR_RETURN(std::string text, Compile());
  const auto ptx = std::make_shared<std::string>(std::move(text));
  code.segment =
      tables.AddSegment({{reinterpret_cast<const std::byte*>(ptx->c_str()), ptx->size() + 1}, ptx});
  return absl::OkStatus();
}

absl::StatusOr<std::string> GpuKernelLibrary::Compile() const {
  const std::string functions = FaultReporter(kSiteBaseOffset) + module_;
  return CompileToPtx(absl::StrCat(
      "attributes #0 = { nounwind convergent alwaysinline }\n",
      R"(attributes #1 = { nounwind convergent "no-jump-tables"="true" "nvvm.reqntid"=")",
      cuda::kBlockThreads, "\" }\n",
      absl::StrReplaceAll(functions, {{"define hidden", "define internal"}})));
}

}  // namespace limber
