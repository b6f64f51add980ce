#include "compiler/backends/cuda/thread_emitter.h"

#include <algorithm>
#include <utility>

#include "compiler/codegen/inline_math.h"
#include "compiler/codegen/legalize.h"
#include "compiler/codegen/llvm/scalar_ops.h"
#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"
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

std::string SharedName() { return absl::StrCat(kKernelPlaceholder, "_shared"); }

}  // namespace

bool RunsAlong(Expr expr, Dim variable) {
  bool runs =
      !expr.Contains(Op::kReduce) && !expr.Contains(Op::kFault) && !expr.Contains(Op::kMath);
  ForEachPart(expr, [&](Expr part) {
    if (!part.DependsOn(variable)) return;
    if (part.op() == Op::kIf) runs &= !part.operand(0).DependsOn(variable);
    if (part.op() == Op::kLoad)
      runs &= part.operand(0).size() && FixedStride(part.operand(0), variable) == 1;
  });
  return runs;
}

Expr ThreadEmitter::Let(Expr expr) { return Hold(Emit(Legalize(expr)), expr.dtype()); }

Expr ThreadEmitter::Hold(const LlvmValue& value, DType dtype) {
  const Value name(Type{dtype, {}});
  held_[name] = value;
  return name[{}];
}

std::vector<Expr> ThreadEmitter::LetRun(int count, absl::FunctionRef<Expr(Dim)> element) {
  const Dim lane = Dim::FreshIndex(count);
  const Expr any = Legalize(element(lane));
  std::vector<Expr> run;
  if (count == 1 || !RunsAlong(any, lane)) {
    for (int i = 0; i < count; ++i) run.push_back(Let(element(i)));
    return run;
  }
  InLanes(lane, [&] {
    for (int i = 0; i < count; ++i)
      run.push_back(Hold(code_.Extract(Emit(any), I64(i)), any.dtype()));
  });
  return run;
}

Dim ThreadEmitter::LetIndex(Dim position, Dim extent) {
  const Dim index = Dim::FreshIndex(extent);
  Bind(index, Emit(position));
  return index;
}

Expr ThreadEmitter::ElementOf(const primitive::Call::Hook& hook, const Index& at, Expr tile) {
  const Expr element = ElementAt(Legalize(buffers().Lower(hook.element)), hook.domain, at);
  return Replace(element, TileElement(), tile);
}

void ThreadEmitter::Finish(const primitive::Call::Hook& hook, const Index& at, Expr tile) {
  Store(buffers().Flat(hook.target), Flatten(at, hook.domain), ElementOf(hook, at, tile));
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

Dim ThreadEmitter::ForEach(const Shape& extents, int group,
                           absl::FunctionRef<void(const Shape&)> body) {
  const LlvmValue groups_in_block = I64(kBlockThreads / group);
  const LlvmValue earlier = code_.Binary("mul", Register("ctaid"), groups_in_block);
  const LlvmValue first =
      code_.Binary("add", earlier, code_.Binary("udiv", Register("tid"), I64(group)));
  const LlvmValue step = code_.Binary("mul", Register("nctaid"), groups_in_block);
  const Dim count = Product(extents);
  const Dim item = Dim::FreshIndex(count);
  code_.ForStrided(first, Emit(count), step, [&](const LlvmValue& position) {
    At(item, position, [&] {
      Shape at;
      for (Expr index : Unflatten(item, extents))
        at.push_back(LetIndex(*index.size(), extents[at.rank()]));
      body(at);
    });
  });
  return CeilDivide(count, kBlockThreads / group);
}

void ThreadEmitter::ShareLoop(Dim variable, Dim begin, Dim end, int group, Body body) {
  ShareTrips(variable, {Emit(begin), Emit(end)}, group, body);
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

Dim ThreadEmitter::Either(Condition condition, Schedule if_true, Schedule if_false) {
  if (condition.proved()) return if_true();
  if (condition.refuted()) return if_false();
  // Only one of them runs, so they start from the same variables and overlay their shared memory.
  const auto variables = variables_;
  const int64_t bytes_before = shared_bytes_;
  int64_t most_bytes = 0;
  Shape blocks;
  auto emit = [&](Schedule schedule) {
    blocks.push_back(schedule());
    most_bytes = std::max(most_bytes, std::exchange(shared_bytes_, bytes_before));
    variables_ = variables;
  };
  Branch(Emit(condition), [&] { emit(if_true); }, [&] { emit(if_false); });
  shared_bytes_ = most_bytes;
  return Select(condition, blocks[0], blocks[1]);
}

Value ThreadEmitter::Shared(DType dtype, int64_t count) {
  const Value tensor(Type{dtype, {count}});
  SetLocal(tensor,
           {kPointer, absl::StrCat("getelementptr (i8, ptr addrspacecast (ptr addrspace(3) ",
                                   SharedName(), " to ptr), i64 ", shared_bytes_, ")")});
  shared_bytes_ += RoundUp(count * ByteSize(dtype), cuda::kAlignment);
  return tensor;
}

std::string ThreadEmitter::Globals() const {
  if (shared_bytes_ == 0) return "";
  return absl::StrCat(SharedName(), " = internal addrspace(3) global [", shared_bytes_,
                      " x i8] undef, align ", cuda::kAlignment, "\n");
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
    value = Let(FromLane(Member(kWarpThreads) / lanes * lanes, value));
  if (group == lanes) return value;

  const Value partials = Shared(value.dtype(), group / lanes);
  const Dim member = Member(group);
  Barrier();  // Others may still be reading those of the last item.
  When(Eq(member % lanes, 0), [&] { Store(partials, member / lanes, value); });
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
  if (expr.op() == Op::kMath) {
    std::vector<Expr> operands;
    for (Expr operand : expr.operands()) operands.push_back(Let(operand));
    const std::optional<Expr> inlined = InlineMath(expr.function(), operands);
    return Emit(inlined ? *inlined : EmitRemainder(*this, operands[0], operands[1]));
  }
  const bool is_shared = expr.op() == Op::kReduce && cooperating_ > 1 &&
                         !(expr.variable().extent() < kMinSharedReduction).proved() &&
                         PrefersLanesAlong(expr.operand(0), expr.variable());
  return is_shared ? EmitSharedReduce(expr) : ExprEmitter::EmitAfresh(expr);
}

}  // namespace limber
