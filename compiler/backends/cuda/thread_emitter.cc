#include "compiler/backends/cuda/thread_emitter.h"

#include <utility>

#include "compiler/codegen/legalize.h"
#include "compiler/codegen/llvm/scalar_ops.h"
#include "kernels/cuda/abi.h"

namespace limber {
namespace {

using cuda::kBlockThreads;
using cuda::kWarpThreads;

constexpr LlvmType kI32{"i32"};

// A reduction this short is done sooner than its result could be passed around.
constexpr int64_t kMinSharedReduction = 8;

Expr Combine(Op combine, Expr a, Expr b) {
  if (a.dtype() != DType::kBool) return Apply(combine, {a, b});
  return combine == Op::kMinimum || combine == Op::kMultiply ? a && b : a || b;
}

}  // namespace

Expr ThreadEmitter::Let(Expr expr) { return Hold(Emit(Legalize(expr)), expr.dtype()); }

Expr ThreadEmitter::Hold(const LlvmValue& value, DType dtype) {
  const Value name(Type{dtype, {}});
  held_[name] = value;
  return name[{}];
}

ThreadEmitter::Variable::Variable(ThreadEmitter& thread, Expr initial)
    : thread_(&thread),
      dtype_(initial.dtype()),
      storage_(thread.code_.Declare(thread.Emit(initial))) {}

Expr ThreadEmitter::Variable::Get() const {
  return thread_->Hold(thread_->code_.Get(storage_), dtype_);
}

void ThreadEmitter::Variable::Set(Expr value) const {
  thread_->code_.Set(storage_, thread_->Emit(Legalize(value)));
}

LlvmValue ThreadEmitter::Register(std::string_view name) {
  return code_.Convert(
      "zext", code_.Compute(kI32, "call i32 @llvm.nvvm.read.ptx.sreg.", name, ".x()"), kI64);
}

Dim ThreadEmitter::Member(int group) {
  const Dim member = Dim::FreshIndex(group);
  Bind(member, code_.Binary("urem", Register("tid"), I64(group)));
  return member;
}

void ThreadEmitter::ForEachItem(Dim count, int group, absl::FunctionRef<void(Dim)> body) {
  const LlvmValue groups_in_block = I64(kBlockThreads / group);
  const LlvmValue earlier = code_.Binary("mul", Register("ctaid"), groups_in_block);
  const LlvmValue first =
      code_.Binary("add", earlier, code_.Binary("udiv", Register("tid"), I64(group)));
  const LlvmValue step = code_.Binary("mul", Register("nctaid"), groups_in_block);
  const Dim item = Dim::FreshIndex(count);
  code_.ForStrided(first, Emit(count), step, [&](const LlvmValue& position) {
    Bind(item, position);
    InScope([&] { body(item); });
  });
}

void ThreadEmitter::ShareLoop(Dim variable, int group, Body body) {
  ShareTrips(variable, {I64(0), Emit(variable.extent())}, group, body);
}

void ThreadEmitter::ShareTrips(Dim variable, const LoopBounds& bounds, int group, Body body) {
  const int outer = std::exchange(cooperating_, 1);
  const LlvmValue first = code_.Binary("add", bounds.begin, Emit(Member(group)));
  code_.ForStrided(first, bounds.end, I64(group), [&](const LlvmValue& position) {
    Bind(variable, position);
    InScope(body);
  });
  variables_.erase(variable);
  cooperating_ = outer;
}

void ThreadEmitter::For(Dim count, absl::FunctionRef<void(Dim)> body) {
  const Dim variable = Dim::FreshIndex(count);
  ScalarLoop(variable, {I64(0), Emit(count)}, [&] { body(variable); });
}

Value ThreadEmitter::Shared(DType dtype, int64_t count) {
  const std::string name = absl::StrCat(kKernelPlaceholder, "_shared", shared_count_++);
  absl::StrAppend(&globals_, name, " = internal addrspace(3) global [", count, " x ",
                  LlvmType::Stored(dtype), "] undef, align 16\n");
  const Value tensor(Type{dtype, {count}});
  SetLocal(tensor, {kPointer, absl::StrCat("addrspacecast (ptr addrspace(3) ", name, " to ptr)")});
  return tensor;
}

void ThreadEmitter::Barrier() {
  code_.Do("call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)");
}

// Registers cross between lanes 32 bits at a time.
Expr ThreadEmitter::Shuffle(std::string_view mode, Expr value, Expr lane) {
  const DType dtype = value.dtype();
  if (ByteSize(dtype) == 8) {
    const Expr bits = Bitcast(DType::kUInt64, value);
    auto half = [&](Expr word) {
      return Cast(DType::kUInt64, Shuffle(mode, Cast(DType::kUInt32, word), lane));
    };
    const Expr low = half(bits);
    return Bitcast(dtype, low | half(bits >> 32) << 32);
  }
  const auto convert = IsFloat(dtype) ? Bitcast : Cast;
  const LlvmValue word = Emit(convert(DType::kUInt32, value));
  const LlvmValue source = Emit(Cast(DType::kInt32, lane));
  const LlvmValue moved = code_.Compute(kI32, "call i32 @llvm.nvvm.shfl.sync.", mode,
                                        ".i32(i32 -1, ", word, ", ", source, ", i32 31)");
  return convert(dtype, Hold(moved, DType::kUInt32));
}

Expr ThreadEmitter::CombineAcross(int group, Op combine, Expr value) {
  const int lanes = std::min(group, kWarpThreads);
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = Let(Combine(combine, value, Shuffle("bfly", value, distance)));
  }
  // Which of two zeros is the lesser depends on the lane, and threads that differed could part
  // ways.
  if (combine != Op::kAdd && IsFloat(value.dtype()))
    value = Let(Shuffle("idx", value, Member(kWarpThreads) / lanes * lanes));
  if (group == lanes) return value;

  const Value partials = Shared(value.dtype(), group / lanes);
  const Dim member = Member(group);
  Barrier();  // Others may still be reading those of the last item.
  Where(Emit(Eq(member % lanes, 0)), [&] { Store(partials, member / lanes, value); });
  Barrier();
  Expr total = partials[{0}];
  for (int warp = 1; warp < group / lanes; ++warp)
    total = Combine(combine, total, partials[{warp}]);
  return Let(total);
}

LlvmValue ThreadEmitter::EmitSharedReduce(Expr reduce) {
  const int group = cooperating_;
  const LlvmValue own = CombineTerms(reduce, 0, group, [&](const LoopBounds& piece, Body body) {
    ShareTrips(reduce.variable(), piece, group, body);
  });
  return Emit(CombineAcross(group, reduce.combine(), Hold(own, reduce.dtype())));
}

LlvmValue ThreadEmitter::EmitAfresh(Expr expr) {
  if (expr.op() == Op::kLoad && held_.contains(expr.tensor())) return held_.at(expr.tensor());
  const bool is_shared = expr.op() == Op::kReduce && cooperating_ > 1 &&
                         !(expr.variable().extent() < kMinSharedReduction).proved() &&
                         PrefersLanesAlong(expr.operand(0), expr.variable());
  return is_shared ? EmitSharedReduce(expr) : ExprEmitter::EmitAfresh(expr);
}

}  // namespace limber
