#include "compiler/codegen/llvm/expr_emitter.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/str_join.h"
#include "compiler/codegen/conditions.h"
#include "compiler/codegen/llvm/scalar_ops.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

constexpr int kMaxSpeculatedCost = 48;

// A longer sum of sizes is left to the shape function. LLVM's analysis of loops chokes on those.
constexpr size_t kMaxInlineTerms = 3;

const LlvmValue& Launch() {
  static const LlvmValue* const launch = new LlvmValue{kPointer, "%launch"};
  return *launch;
}

// Whether it may be evaluated where its value is not wanted, and costs less than a branch would.
bool IsHarmless(Expr expr) {
  return !expr.Contains(Op::kLoad) && !expr.Contains(Op::kFault) && !expr.Contains(Op::kReduce) &&
         !expr.Contains(Op::kMath) && Cost(expr) <= kMaxSpeculatedCost;
}

bool IsShuffled(std::optional<int64_t> stride) {
  return stride && *stride != 0 && -kMostShuffledStride <= *stride &&
         *stride <= kMostShuffledStride;
}

LlvmValue Zero(LlvmType type) { return {type, "zeroinitializer"}; }

}  // namespace

LlvmValue ExprEmitter::Emit(Expr expr) {
  if (const std::optional<Scalar> constant = expr.constant()) return EmitConstant(*constant);
  const Key key = {expr, LanesOf(expr)};
  if (auto found = emitted_.find(key); found != emitted_.end()) return found->second;
  LlvmValue value = EmitAfresh(expr);
  emitted_order_.push_back(key);
  return emitted_[key] = std::move(value);
}

LlvmValue ExprEmitter::EmitAfresh(Expr expr) {
  if (expr.dtype() == DType::kBool && IsVector(expr)) {
    if (std::optional<LlvmValue> test = EmitLaneTest(expr)) return *std::move(test);
  }
  switch (expr.op()) {
    case Op::kSize:
      if (expr.dtype() == DType::kInt64) return EmitSize(*expr.size());
      return EmitScalarOp(code_, Op::kCast, DType::kInt64, DType::kBool, {Emit(*expr.size())});
    case Op::kLoad: return EmitLoad(BufferOf(expr.tensor(), expr.operand(0)), expr.operand(0));
    case Op::kReduce: return EmitReduce(expr);
    case Op::kFault: return EmitFault(expr);
    case Op::kMath: return EmitMathCall(expr);
    case Op::kIf:
      if (!IsHarmless(expr.operand(1)) || !IsHarmless(expr.operand(2))) return EmitIf(expr);
      [[fallthrough]];
    default:
      return EmitScalarOp(code_, expr.op(), expr.operands().back().dtype(), expr.dtype(),
                          EmitAll(expr.operands(), LanesOf(expr)));
  }
}

std::vector<LlvmValue> ExprEmitter::EmitAll(absl::Span<const Expr> exprs, int lanes) {
  std::vector<LlvmValue> values;
  for (Expr expr : exprs) values.push_back(code_.Splat(Emit(expr), lanes));
  return values;
}

LlvmValue ExprEmitter::EmitFirstLane(Expr expr) {
  const Lanes lanes = std::exchange(lanes_, {});
  LlvmValue value = Emit(expr);
  lanes_ = lanes;
  return value;
}

LlvmValue ExprEmitter::EmitSize(Dim size) {
  const int lanes = LanesOf(size);
  if (size.kind() == Dim::Kind::kIndex) {
    const LlvmValue first = variables_.at(size);
    return lanes == 0 ? first : code_.Binary("add", code_.Splat(first, lanes), LaneNumbers(lanes));
  }
  if (size.indices().empty() &&
      (size.kind() != Dim::Kind::kPolynomial || size.terms().size() > kMaxInlineTerms)) {
    return Argument(offsetof(abi::Launch, sizes), kernel_.arguments.sizes.NumberOf(size), kI64);
  }
  const DimStep step = Decompose(size);
  return EmitDimStep(code_, step,
                     EmitAll(Index(step.operands.begin(), step.operands.end()), lanes));
}

// Positions are int64, of which a register holds few. A test on them needs only the first lane's.
std::optional<LlvmValue> ExprEmitter::EmitLaneTest(Expr test) {
  const LlvmType type = {"i32", lanes_.count};
  if (const std::vector<Expr> conjuncts = Conjuncts(test); test.size() && conjuncts.size() > 1) {
    LlvmValue all = LlvmValue::Literal(type.Holding("i1"), 1);
    for (const LlvmValue& each : EmitAll(conjuncts, type.lanes))
      all = code_.Binary("and", all, each);
    return all;
  }
  const std::optional<LinearTest> linear = AsLinearTest(test, lane_variable_);
  if (!linear) return std::nullopt;
  const LlvmValue first = code_.Clamp(EmitFirstLane(linear->slack), I64(INT32_MIN), I64(INT32_MAX));
  const LlvmValue needed = code_.Binary("mul", LaneNumbers(type.lanes, type.element),
                                        LlvmValue::Literal(type, -linear->slope));
  return code_.Compare(
      "icmp sge", code_.Splat(code_.Convert("trunc", first, {type.element}), type.lanes), needed);
}

LlvmValue ExprEmitter::Argument(size_t array_offset, int number, LlvmType type) {
  LlvmValue& argument = arguments_[std::pair(array_offset, number)];
  if (argument.name.empty()) {
    code_.AtEntry([&] {
      argument = code_.Field(code_.Field(Launch(), array_offset, kPointer),
                             number * sizeof(int64_t), type);
    });
  }
  return argument;
}

LlvmValue ExprEmitter::Runtime() {
  return code_.Field(Launch(), offsetof(abi::Launch, runtime), kPointer);
}

LlvmValue ExprEmitter::AddressOf(Value tensor) {
  return Argument(offsetof(abi::Launch, buffers), kernel_.arguments.buffers.NumberOf(tensor),
                  kPointer);
}

Buffer ExprEmitter::BufferOf(Value flat, Expr offset) {
  int alignment = ByteSize(flat.dtype());
  if (kernel_.alignment > alignment && IsVector(offset) && offset.size() &&
      DivideExactly(*offset.size() - lane_variable_, lanes_.count)) {
    alignment = std::min(alignment * lanes_.count, kernel_.alignment);
  }
  if (const auto local = locals_.find(flat); local != locals_.end())
    return {local->second, flat.dtype(), /*read_only=*/false, alignment};
  return {AddressOf(kernel_.buffers.Original(flat)), flat.dtype(),
          /*read_only=*/!mutable_.contains(flat), alignment};
}

LlvmValue ExprEmitter::EmitLoad(const Buffer& buffer, Expr offset) {
  if (!IsVector(offset)) return LoadAdjacent(code_, buffer, Emit(offset), {});
  const std::optional<Expr> stride = Stride(offset, lane_variable_);
  if (!stride) return LoadScattered(code_, buffer, Emit(offset), lanes_);
  const LlvmValue first = EmitFirstLane(offset);
  if (*stride == Expr(1)) return LoadAdjacent(code_, buffer, first, lanes_);
  if (const std::optional<int64_t> fixed = FixedStride(offset, lane_variable_); IsShuffled(fixed))
    return LoadShuffled(code_, buffer, first, static_cast<int>(*fixed), lanes_);
  const LlvmValue step = Emit(*stride);
  if (stride->constant()) return LoadStrided(code_, buffer, first, step, lanes_);

  // Only the run knows whether this axis is broadcast, or whether those after it have size 1.
  const Range range = stride->size().value_or(-1).range();
  const bool broadcasts = range.low >= 0 && range.high <= 1;
  const LlvmFunction::Variable result = code_.Allocate(LlvmType::Of(buffer.dtype, lanes_.count));
  code_.If(
      code_.Compare("icmp eq", step, I64(1)),
      [&] { code_.Set(result, LoadAdjacent(code_, buffer, first, lanes_)); },
      [&] {
        code_.Set(result, broadcasts ? LoadAdjacent(code_, buffer, first, {})
                                     : LoadStrided(code_, buffer, first, step, lanes_));
      });
  return code_.Get(result);
}

void ExprEmitter::Prefetch(Value flat, Expr offset) {
  InScope([&] {
    const LlvmValue address =
        code_.Address(BufferOf(flat, offset).base, LlvmType::Stored(flat.dtype()), Emit(offset));
    code_.Do("call void @llvm.prefetch(", address, ", i32 0, i32 2, i32 1)");
  });
}

LlvmValue ExprEmitter::EmitRun(Expr load, int count) {
  return LoadAdjacent(code_, BufferOf(load.tensor(), load.operand(0)), Emit(load.operand(0)),
                      {count});
}

void ExprEmitter::Store(Value target, Expr offset, Expr element) {
  const LlvmValue value = Emit(element);
  StoreAdjacent(code_, BufferOf(target, offset), EmitFirstLane(offset), value, lanes_);
}

void ExprEmitter::InScope(Body body) {
  const size_t outer = emitted_order_.size();
  body();
  for (; emitted_order_.size() > outer; emitted_order_.pop_back())
    emitted_.erase(emitted_order_.back());
}

Lanes ExprEmitter::LanesWhere(const LlvmValue& test) {
  return {lanes_.count, lanes_.mask ? code_.Select(*lanes_.mask, test, Zero(test.type)) : test};
}

void ExprEmitter::Where(const LlvmValue& test, Body body) {
  if (test.type.lanes == 0) return code_.If(test, [&] { InScope(body); });
  const Lanes outer = std::exchange(lanes_, LanesWhere(test));
  const LlvmValue any = code_.Compute(kI1, "call i1 @llvm.vector.reduce.or(", *lanes_.mask, ")");
  code_.If(any, [&] { InScope(body); });
  lanes_ = outer;
}

LlvmValue ExprEmitter::EmitIf(Expr expr) {
  const LlvmType type = LlvmType::Of(expr.dtype(), LanesOf(expr));
  const LlvmValue test = Emit(expr.operand(0));
  if (test.type.lanes == 0) {
    const LlvmFunction::Variable result = code_.Allocate(type);
    auto take = [&](Expr side) { code_.Set(result, Emit(side)); };
    Branch(test, [&] { take(expr.operand(1)); }, [&] { take(expr.operand(2)); });
    return code_.Get(result);
  }
  auto take = [&](Expr side, const LlvmValue& taken) {
    if (IsHarmless(side)) return code_.Splat(Emit(side), type.lanes);
    // A masked load of adjacent lanes costs less than finding out whether any lane needs it.
    if (side.op() == Op::kLoad && IsVector(side) && IsHarmless(side.operand(0)) &&
        kernel_.vector_lanes > 1 && IsShuffled(FixedStride(side.operand(0), lane_variable_))) {
      const Lanes outer = std::exchange(lanes_, LanesWhere(taken));
      LlvmValue loaded;
      InScope([&] { loaded = Emit(side); });
      lanes_ = outer;
      return loaded;
    }
    const LlvmFunction::Variable result = code_.Declare(Zero(type));
    Where(taken, [&] { code_.Set(result, Emit(side)); });
    return code_.Get(result);
  };
  const LlvmValue if_true = take(expr.operand(1), test);
  const LlvmValue if_false =
      take(expr.operand(2), code_.Binary("xor", test, LlvmValue::Literal(test.type, 1)));
  return code_.Select(test, if_true, if_false);
}

LlvmValue ExprEmitter::EmitFault(Expr fault) {
  LlvmValue lane = I64(0);
  if (IsVector(fault)) {
    const LlvmValue numbers =
        code_.Select(lanes_.active(), LaneNumbers(lanes_.count),
                     LlvmValue::Literal({"i64", lanes_.count}, lanes_.count - 1));
    lane = code_.Compute(kI64, "call i64 @llvm.vector.reduce.umin(", numbers, ")");
  }
  std::vector<LlvmValue> values(abi::kFaultValues, I64(0));
  for (size_t i = 0; i < fault.operands().size(); ++i)
    values[i] = code_.Extract(Emit(fault.operands()[i]), lane);
  code_.Do("call void @report_fault(", Launch(), ", i64 ",
           1 + kernel_.arguments.faults.NumberOf(&fault.fault()), ", ", absl::StrJoin(values, ", "),
           ")");
  return Zero(LlvmType::Of(fault.dtype(), LanesOf(fault)));
}

LlvmValue ExprEmitter::EmitMathCall(Expr call) {
  const LlvmType type = LlvmType::Of(call.dtype(), LanesOf(call));
  const std::vector<LlvmValue> operands = EmitAll(call.operands(), type.lanes);
  const LlvmValue table = code_.Field(Runtime(), offsetof(abi::Runtime, math), kPointer);
  const LlvmValue function =
      code_.Field(table, static_cast<size_t>(call.function()) * sizeof(void*), kPointer);
  auto call_on = [&](const LlvmValue& lane) {
    std::vector<LlvmValue> scalars;
    for (const LlvmValue& operand : operands) scalars.push_back(code_.Extract(operand, lane));
    return code_.Compute({"double"}, "call double ", function.name, "(",
                         absl::StrJoin(scalars, ", "), ")");
  };
  if (type.lanes == 0) return call_on(I64(0));
  const LlvmFunction::Variable result = code_.Declare(Zero(type));
  code_.For(I64(0), I64(type.lanes), 1, [&](const LlvmValue& lane) {
    code_.If(code_.Extract(lanes_.active(), lane), [&] {
      const LlvmValue value = call_on(lane);
      code_.Set(result,
                code_.Compute(type, "insertelement ", code_.Get(result), ", ", value, ", ", lane));
    });
  });
  return code_.Get(result);
}

std::string FaultReporter(std::optional<size_t> site_base_offset) {
  std::string signature = "void @report_fault(ptr %launch, i64 %site";
  for (int i = 0; i < abi::kFaultValues; ++i) absl::StrAppend(&signature, ", i64 %value", i);
  LlvmFunction code(signature + ") cold");
  const LlvmValue fault = code.Field(Launch(), offsetof(abi::Launch, fault), kPointer);
  LlvmValue site = {kI64, "%site"};
  if (site_base_offset)
    site = code.Binary("add", site, code.Field(Launch(), *site_base_offset, kI64));
  const LlvmValue exchange =
      code.Compute({"{i64, i1}"}, "cmpxchg ", fault, ", i64 0, ", site, " monotonic monotonic");
  code.If(code.Compute(kI1, "extractvalue ", exchange, ", 1"), [&] {
    const LlvmValue values = code.Address(fault, {"i8"}, I64(offsetof(abi::Fault, values)));
    for (int i = 0; i < abi::kFaultValues; ++i)
      code.Do("store i64 %value", i, ", ", code.Address(values, kI64, I64(i)));
  });
  return code.Finish();
}

}  // namespace limber
