#include "compiler/backends/cuda/gpu_kernel_library.h"

#include <algorithm>
#include <cstddef>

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

// Fills that from the launch's record. Once the body is inlined, nothing is left of it.
std::string EmitEntry(const KernelArguments& arguments) {
  LlvmFunction code(absl::StrCat("ptx_kernel void ", kKernelPlaceholder, "(ptr %record)"));
  int64_t words = 0;
  auto next = [&](LlvmType type) {
    return code.Compute(type, "load ", type, ", ",
                        code.Address({kPointer, "%record"}, kI64, I64(words++)),
                        ", !invariant.load !{}");
  };
  auto next_address = [&] {
    return code.Convert("addrspacecast", next({"ptr addrspace(1)"}), kPointer);
  };
  const LlvmValue fault = next_address();
  const LlvmValue site_base = next(kI64);
  std::vector<LlvmValue> buffers(arguments.buffers.items().size());
  std::vector<LlvmValue> sizes(arguments.sizes.items().size());
  std::ranges::generate(buffers, next_address);
  std::ranges::generate(sizes, [&] { return next(kI64); });
  const LlvmValue launch =
      code.Struct({code.Struct(buffers), code.Struct(sizes), {kPointer, "null"}, fault, site_base});
  code.Do("call void ", kKernelPlaceholder, "_body(", launch, ")");
  return absl::StrReplaceAll(code.Finish(), {{"define hidden", "define"}, {" #0 {", " #1 {"}});
}

// The LLVM IR of the kernel whose threads run `body`.
std::string Generate(KernelArguments& arguments, absl::FunctionRef<void(ThreadEmitter&)> body) {
  FlatBuffers buffers;
  const KernelContext context = {buffers, arguments, /*vector_lanes=*/1, cuda::kAlignment};
  LlvmFunction code(absl::StrCat("void ", kKernelPlaceholder, "_body(ptr %launch)"));
  ThreadEmitter thread(code, context);
  body(thread);
  return absl::StrCat(thread.Globals(), code.Finish(), EmitEntry(arguments));
}

Dim EmitNode(ThreadEmitter& thread, const Node& node, KernelUse& use, Value cast = {}) {
  if (const auto* call = AsCallOf<GpuAttentionCall>(node))
    return EmitAttentionKernel(thread, ArgumentsOf<GpuAttentionCall>(*call));
  if (const auto* call = AsCallOf<GpuProductsCall>(node)) return EmitProductsKernel(thread, *call);
  if (const auto* call = AsCallOf<GpuMergeCall>(node))
    return EmitMergeKernel(thread, ArgumentsOf<GpuMergeCall>(*call));
  if (const auto* call = AsCallOf<GpuWithCastCall>(node)) {
    const auto [hook, narrow] = ArgumentsOf<GpuWithCastCall>(*call);
    return EmitNode(thread, Node{primitive::Generate{hook.element}, {}, {hook.target}}, use,
                    thread.buffers().Flat(narrow.tensor()));
  }
  const LoopNest nest = LowerNode(node, thread.buffers());
  use.operations = Work(nest);
  return EmitNestKernel(thread, nest, cast);
}

// The code that stands behind a library's call, if there is any.
std::string FallbackFor(const primitive::Call& call) {
  if (call.routine != CublasCall::kRoutine) return "";
  KernelArguments arguments;
  return Generate(arguments, [&](ThreadEmitter& thread) {
    EmitPlainProductKernel(thread, ArgumentsOf<CublasCall>(call), arguments);
  });
}

}  // namespace

bool HasGpuForm(const Node& node) {
  if (!node.As<primitive::Update>()) return true;
  FlatBuffers buffers;
  const LoopNest nest = LowerNode(node, buffers);
  Dim steps = 1;
  for (Dim variable : nest.variables) steps *= variable.extent();
  return !nest.independent.empty() || (steps <= kMaxLoneSteps).proved();
}

KernelUse GpuKernelLibrary::Add(const Node& node) {
  if (node.device == Device::kCpu) return host_->Add(node);
  KernelUse use;
  const auto* call = node.As<primitive::Call>();
  const bool is_library = call != nullptr && IsLibraryCall(*call);
  if (call != nullptr) use.operations = call->flops;
  if (is_library) use.arguments = LibraryArguments(*call);
  const std::string code =
      is_library ? FallbackFor(*call) : Generate(use.arguments, [&](ThreadEmitter& thread) {
        use.arguments.sizes.Append(EmitNode(thread, node, use));
      });

  const auto [entry, is_new] = numbers_.try_emplace(code, kernels_.size());
  use.kernel = entry->second;
  if (!is_new) return use;
  format::KernelT& kernel = kernels_.emplace_back(KernelRow("gpu_", node, use));
  if (AsCallOf<CublasCall>(node) != nullptr) kernel.routine = format::Routine::MatMul;
  if (AsCallOf<CudnnCall>(node) != nullptr) kernel.routine = format::Routine::Convolution;
  module_ += absl::StrReplaceAll(code, {{kKernelPlaceholder, "@" + kernel.name}});
  return use;
}

absl::Status GpuKernelLibrary::Finish(ProgramTables& tables) {
  LIMBER_RETURN_IF_ERROR(host_->Finish(tables));
  format::GpuCodeT& code = *(tables.contents().gpu = std::make_unique<format::GpuCodeT>());
  code.reads_records = true;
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
