#include "compiler/codegen/llvm/machine_code.h"

#include <memory>
#include <mutex>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "llvm-c/Analysis.h"
#include "llvm-c/Core.h"
#include "llvm-c/IRReader.h"
#include "llvm-c/Target.h"
#include "llvm-c/TargetMachine.h"
#include "llvm-c/Transforms/PassBuilder.h"

namespace limber {
namespace {

struct Machine {
  const char* triple;
  const char* processor;
  const char* features;
  const char* passes;
  LLVMCodeGenFileType output;
  void (*mend)(LLVMValueRef instruction) = nullptr;  // what the passes leave
};

template <typename Pointer>
auto Owned(Pointer pointer, void (*dispose)(Pointer)) {
  return std::unique_ptr<std::remove_pointer_t<Pointer>, void (*)(Pointer)>(pointer, dispose);
}

absl::Status LlvmError(char* message, void (*dispose)(char*) = LLVMDisposeMessage) {
  return absl::InternalError(
      absl::StrCat("internal error in code generation: ", Owned(message, dispose).get()));
}

void InitializeLlvm() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

// LLVM 21 takes the bytes of a GPU's word as unsigned when it compares them. So this flips their
// sign bits and asks for just that.
void CompareBytesWithoutSigns(LLVMValueRef instruction) {
  if (LLVMIsAICmpInst(instruction) == nullptr) return;
  const LLVMIntPredicate predicate = LLVMGetICmpPredicate(instruction);
  LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(instruction, 0));
  LLVMContextRef context = LLVMGetTypeContext(type);
  LLVMTypeRef byte = LLVMInt8TypeInContext(context);
  const bool is_vector = LLVMGetTypeKind(type) == LLVMVectorTypeKind;
  if (predicate < LLVMIntSGT || (is_vector ? LLVMGetElementType(type) : type) != byte) return;

  std::vector signs(is_vector ? LLVMGetVectorSize(type) : 1, LLVMConstInt(byte, 0x80, 0));
  LLVMValueRef sign = is_vector ? LLVMConstVector(signs.data(), signs.size()) : signs[0];
  const auto builder = Owned(LLVMCreateBuilderInContext(context), LLVMDisposeBuilder);
  LLVMPositionBuilderBefore(builder.get(), instruction);
  LLVMValueRef left = LLVMBuildXor(builder.get(), LLVMGetOperand(instruction, 0), sign, "");
  LLVMValueRef right = LLVMBuildXor(builder.get(), LLVMGetOperand(instruction, 1), sign, "");
  const auto without_sign = static_cast<LLVMIntPredicate>(predicate - LLVMIntSGT + LLVMIntUGT);
  LLVMReplaceAllUsesWith(instruction, LLVMBuildICmp(builder.get(), without_sign, left, right, ""));
}

void ForEachInstruction(LLVMModuleRef module, void (*visit)(LLVMValueRef)) {
  for (auto* function = LLVMGetFirstFunction(module); function != nullptr;
       function = LLVMGetNextFunction(function)) {
    for (auto* block = LLVMGetFirstBasicBlock(function); block != nullptr;
         block = LLVMGetNextBasicBlock(block)) {
      for (auto* instruction = LLVMGetFirstInstruction(block); instruction != nullptr;
           instruction = LLVMGetNextInstruction(instruction))
        visit(instruction);
    }
  }
}

absl::StatusOr<std::string> Compile(std::string_view module_text, const Machine& wanted) {
  static std::once_flag initialized;
  std::call_once(initialized, InitializeLlvm);

  char* error = nullptr;
  LLVMTargetRef target = nullptr;
  if (LLVMGetTargetFromTriple(wanted.triple, &target, &error) != 0) return LlvmError(error);
  const auto machine =
      Owned(LLVMCreateTargetMachine(target, wanted.triple, wanted.processor, wanted.features,
                                    LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall),
            LLVMDisposeTargetMachine);

  const auto context = Owned(LLVMContextCreate(), LLVMContextDispose);
  LLVMModuleRef module = nullptr;  // belongs to the context
  LLVMMemoryBufferRef text =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(module_text.data(), module_text.size(), "kernels");
  if (LLVMParseIRInContext(context.get(), text, &module, &error) != 0) return LlvmError(error);
  if (LLVMVerifyModule(module, LLVMReturnStatusAction, &error) != 0) return LlvmError(error);
  LLVMDisposeMessage(error);
  LLVMSetTarget(module, wanted.triple);
  LLVMSetModuleDataLayout(
      module, Owned(LLVMCreateTargetDataLayout(machine.get()), LLVMDisposeTargetData).get());

  const auto options = Owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  if (LLVMErrorRef failure = LLVMRunPasses(module, wanted.passes, machine.get(), options.get())) {
    return LlvmError(LLVMGetErrorMessage(failure), LLVMDisposeErrorMessage);
  }
  if (wanted.mend != nullptr) ForEachInstruction(module, wanted.mend);
  LLVMMemoryBufferRef emitted = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module, wanted.output, &error, &emitted) !=
      0)
    return LlvmError(error);
  const auto object = Owned(emitted, LLVMDisposeMemoryBuffer);
  return std::string(LLVMGetBufferStart(object.get()), LLVMGetBufferSize(object.get()));
}

}  // namespace

absl::StatusOr<std::string> CompileToObject(std::string_view module_text, const char* triple,
                                            const char* processor) {
  // The IR is vectorised already. What is left is to put variables in registers and tidy the loops.
  constexpr const char* kPasses =
      "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
      "loop-mssa(loop-rotate,licm),early-cse,simplifycfg)";
  // Without fast-gather, a masked gather becomes a branch for each lane.
  return Compile(module_text, {triple, processor, "+fast-gather", kPasses, LLVMObjectFile});
}

absl::StatusOr<std::string> CompileToPtx(std::string_view module_text) {
  // The driver's compiler unrolls and schedules.
  constexpr const char* kPasses =
      "always-inline,globaldce,function(sroa,early-cse,sroa,simplifycfg,"
      "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),early-cse,simplifycfg)";
  return Compile(module_text, {"nvptx64-nvidia-cuda", "sm_80", "+ptx80", kPasses, LLVMAssemblyFile,
                               CompareBytesWithoutSigns});
}

}  // namespace limber
