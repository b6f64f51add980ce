#pragma once

#include <string>
#include <vector>

#include "compiler/codegen/llvm/expr_emitter.h"

namespace limber {

constexpr int RoundUp(int64_t count, int unit) {
  return static_cast<int>((count + unit - 1) / unit * unit);
}

// Emits the code of one GPU thread. What only the thread knows, such as its place in the grid and
// the values that it has computed, becomes a Dim or an Expr again, so that kernels are written in
// the language of the operators. The loads of those Exprs must be flat.
class ThreadEmitter : public ExprEmitter {
 public:
  ThreadEmitter(LlvmFunction& code, const KernelContext& kernel) : ExprEmitter(code, kernel) {}

  LlvmFunction& code() { return code_; }
  FlatBuffers& buffers() const { return kernel_.buffers; }

  // `expr` as it is now.
  Expr Let(Expr expr);
  Expr Hold(const LlvmValue& value, DType dtype);
  // The same for `count` elements, which are loaded as vectors where they lie side by side.
  std::vector<Expr> LetRun(int count, absl::FunctionRef<Expr(Dim i)> element);
  // The same for a position below `extent`.
  Dim LetIndex(Dim position, Dim extent);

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

  // The hook's element at a position of its domain, with `tile` as what the kernel has computed.
  Expr ElementOf(const primitive::Call::Hook& hook, const Index& at, Expr tile = TileElement());
  // Stores that in the hook's target.
  void Finish(const primitive::Call::Hook& hook, const Index& at, Expr tile);

  // This thread's place among `group` adjacent ones.
  Dim Member(int group);
  // Shares the positions of `extents` among all the grid's groups of threads, of which a block
  // holds a whole number. Returns the blocks that this has work for.
  Dim ForEach(const Shape& extents, int group, absl::FunctionRef<void(const Shape& at)> body);
  // Shares the values of `variable` from `begin` up to `end` among a group.
  void ShareLoop(Dim variable, Dim begin, Dim end, int group, Body body);
  void For(Dim count, absl::FunctionRef<void(Dim)> body);
  void When(Expr test, Body body) { Where(Emit(test), body); }
  using ExprEmitter::InLanes;

  // Lets the sizes of a run choose between two schedules, each of which returns its blocks.
  using Schedule = absl::FunctionRef<Dim()>;
  Dim Either(Condition condition, Schedule if_true, Schedule if_false);

  // While this is not 1, all the threads of such a group compute the same, and so can share the
  // work of a reduction.
  void set_cooperating(int group) { cooperating_ = group; }

  // A flat tensor in the block's shared memory.
  Value Shared(DType dtype, int64_t count);
  void Barrier();
  // Combines `value` over each `group` adjacent threads, which all get the same result.
  Expr CombineAcross(int group, Op combine, Expr value);
  // The `value` of another thread of the warp.
  Expr FromLane(Expr lane, Expr value) { return Shuffle("idx", value, lane); }

  // The definition of the shared memory.
  std::string Globals() const;

 private:
  LlvmValue EmitAfresh(Expr expr) override;
  void ShareTrips(Dim variable, const LoopBounds& bounds, int group, Body body);
  LlvmValue EmitSharedReduce(Expr reduce);
  LlvmValue Register(std::string_view name);
  Expr Shuffle(std::string_view mode, Expr value, Expr lane);

  absl::flat_hash_map<Value, LlvmValue> held_;
  int64_t shared_bytes_ = 0;
  int cooperating_ = 1;
};

// Whether the elements of `expr` along `variable` can be computed as a vector, from whole vectors.
bool RunsAlong(Expr expr, Dim variable);

// fmod of float64, which takes a loop.
Expr EmitRemainder(ThreadEmitter& thread, Expr x, Expr y);

}  // namespace limber
