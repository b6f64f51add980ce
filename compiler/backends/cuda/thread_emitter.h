#pragma once

#include <string>

#include "compiler/codegen/llvm/expr_emitter.h"

namespace limber {

// Emits the code of one GPU thread. What only the thread knows, such as its place in the grid and
// the values that it has computed, becomes a Dim or an Expr again, so that kernels are written in
// the language of the operators.
class ThreadEmitter : public ExprEmitter {
 public:
  ThreadEmitter(LlvmFunction& code, const KernelContext& kernel) : ExprEmitter(code, kernel) {}

  LlvmFunction& code() { return code_; }

  // `expr` as it is now. Its loads must be flat.
  Expr Let(Expr expr);
  Expr Hold(const LlvmValue& value, DType dtype);

  // A scalar that changes.
  class Variable {
   public:
    Variable(ThreadEmitter& thread, Expr initial);
    Expr Get() const;
    void Set(Expr value) const;

   private:
    ThreadEmitter* thread_;
    DType dtype_;
    LlvmFunction::Variable storage_;
  };

  // This thread's place among `group` adjacent ones.
  Dim Member(int group);
  // Shares `count` items among all the grid's groups of threads, of which a block holds a whole
  // number.
  void ForEachItem(Dim count, int group, absl::FunctionRef<void(Dim item)> body);
  // Shares the values of `variable` among a group.
  void ShareLoop(Dim variable, int group, Body body);
  void For(Dim count, absl::FunctionRef<void(Dim)> body);
  using ExprEmitter::InLanes;

  // While this is not 1, all the threads of such a group compute the same, and so can share the
  // work of a reduction.
  void set_cooperating(int group) { cooperating_ = group; }

  // A flat tensor in the block's shared memory.
  Value Shared(DType dtype, int64_t count);
  void Barrier();
  // Combines `value` over each `group` adjacent threads, which all get the same result.
  Expr CombineAcross(int group, Op combine, Expr value);

  // The definitions of the shared tensors.
  const std::string& globals() const { return globals_; }

 private:
  LlvmValue EmitAfresh(Expr expr) override;
  void ShareTrips(Dim variable, const LoopBounds& bounds, int group, Body body);
  LlvmValue EmitSharedReduce(Expr reduce);
  LlvmValue Register(std::string_view name);
  Expr Shuffle(std::string_view mode, Expr value, Expr lane);

  absl::flat_hash_map<Value, LlvmValue> held_;
  std::string globals_;
  int shared_count_ = 0;
  int cooperating_ = 1;
};

}  // namespace limber
