// The loops of ExprEmitter, and reductions, which are loops within an expression.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/codegen/llvm/expr_emitter.h"
#include "compiler/codegen/llvm/scalar_ops.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

constexpr int kAccumulators = 4;

// The parts that every evaluation of `expr` evaluates, operands first.
void CollectCertainParts(Expr expr, absl::flat_hash_set<Expr>& seen, std::vector<Expr>& parts) {
  if (!seen.insert(expr).second) return;
  const size_t certain = expr.op() == Op::kReduce ? 0
                         : expr.op() == Op::kIf   ? 1
                                                  : expr.operands().size();
  for (Expr operand : expr.operands().first(certain)) CollectCertainParts(operand, seen, parts);
  parts.push_back(expr);
}

}  // namespace

void ExprEmitter::Hoist(Expr expr) {
  absl::flat_hash_set<Expr> seen;
  std::vector<Expr> parts;
  CollectCertainParts(expr, seen, parts);
  std::erase_if(parts, [&](Expr part) {
    auto is_open = [&](Dim index) { return variables_.contains(index); };
    auto may_change = [&](Expr load) { return load.tensor() == mutable_; };
    // An offset is left for its load, which may only need its first lane.
    const bool is_offset =
        part.dtype() == DType::kInt64 && IsVector(part) && Stride(part, lane_variable_);
    return !std::ranges::all_of(part.indices(), is_open) || is_offset ||
           (mutable_ && std::ranges::any_of(Loads(part), may_change));
  });
  // A mean goes before the variance that contains it, or it would be computed within that too.
  const auto others =
      std::ranges::stable_partition(parts, [](Expr part) { return part.op() == Op::kReduce; });
  std::ranges::sort(parts.begin(), others.begin(), {}, &Expr::id);
  for (Expr part : parts) Emit(part);
}

void ExprEmitter::ScalarLoop(Dim variable, const LoopBounds& bounds, Body body) {
  code_.For(bounds.begin, bounds.end, 1, [&](const LlvmValue& position) {
    Bind(variable, position);
    InScope(body);
  });
  variables_.erase(variable);
}

void ExprEmitter::VectorLoop(Dim variable, const LoopBounds& bounds, int lanes, Body body,
                             int abreast) {
  const Dim outer_variable = std::exchange(lane_variable_, variable);
  const Lanes outer_lanes = std::exchange(lanes_, {lanes});
  auto trip = [&](const LlvmValue& position) {
    Bind(variable, position);
    InScope(body);
  };
  LlvmValue rest = bounds.begin;
  auto whole_trips = [&](int count) {
    lanes_.count = count;
    if (!(variable.extent() < count).proved()) rest = code_.For(rest, bounds.end, count, trip);
  };
  if (abreast > 1) whole_trips(abreast * lanes);
  whole_trips(lanes);
  if (bounds.ragged || variable.extent() % lanes != 0) {
    code_.If(code_.Compare("icmp slt", rest, bounds.end), [&] {
      const LlvmValue left = code_.Convert("trunc", code_.Binary("sub", bounds.end, rest), {"i32"});
      lanes_.mask = code_.Compare("icmp slt", LaneNumbers(lanes, "i32"), code_.Splat(left, lanes));
      trip(rest);
    });
  }
  variables_.erase(variable);
  lane_variable_ = outer_variable;
  lanes_ = outer_lanes;
}

void ExprEmitter::InLanes(Dim variable, Body body) {
  lane_variable_ = variable;
  lanes_ = {static_cast<int>(variable.extent().constant_term())};
  Bind(variable, I64(0));
  InScope(body);
  variables_.erase(variable);
  lanes_ = {};
}

int ExprEmitter::ChooseLanes(Dim variable, bool accumulates) const {
  const Dim extent = variable.extent();
  int lanes = kernel_.vector_lanes;
  while (accumulates && lanes < kAccumulators * kernel_.vector_lanes && extent % (2 * lanes) == 0)
    lanes *= 2;
  while (lanes > 2 && (extent <= lanes / 2).proved()) lanes /= 2;
  return lanes;
}

LlvmValue ExprEmitter::Accumulate(Expr reduce, const LlvmValue& total) {
  const Expr term = reduce.operand(0);
  const DType dtype = reduce.dtype();
  const bool fuses = reduce.combine() == Op::kAdd && term.op() == Op::kMultiply && IsFloat(dtype);
  std::vector<LlvmValue> operands =
      EmitAll(fuses ? term.operands() : absl::MakeSpan(&term, 1), total.type.lanes);
  operands.insert(fuses ? operands.end() : operands.begin(), total);
  return EmitScalarOp(code_, fuses ? Op::kMultiplyAdd : reduce.combine(), dtype, dtype, operands);
}

LlvmValue ExprEmitter::EmitReduce(Expr reduce) {
  const Dim k = reduce.variable();
  const Expr term = reduce.operand(0);
  // Either each lane has its own reduction, or the lanes share this one.
  const bool across_lanes = kernel_.vector_lanes > 1 && !IsVector(reduce) &&
                            !(k.extent() < 4).proved() && PrefersLanesAlong(term, k);
  const int lanes =
      across_lanes ? ChooseLanes(k, /*accumulates=*/!term.Contains(Op::kReduce)) : LanesOf(reduce);
  const LoopBounds bounds = {I64(0), Emit(k.extent())};
  const LlvmFunction::Variable total =
      code_.Declare(code_.Splat(EmitConstant(Identity(reduce.combine(), reduce.dtype())), lanes));
  // The same reduction may enclose this one, where a result of it is an index of it.
  auto shadowed = variables_.extract(k);

  Where(code_.Compare("icmp sgt", bounds.end, I64(0)), [&] {
    Hoist(term);
    if (!across_lanes)
      return ScalarLoop(k, bounds, [&] { code_.Set(total, Accumulate(reduce, code_.Get(total))); });
    VectorLoop(k, bounds, lanes, [&] {
      const LlvmValue before = code_.Get(total);
      const LlvmValue after = Accumulate(reduce, before);
      code_.Set(total, lanes_.mask ? code_.Select(*lanes_.mask, after, before) : after);
    });
  });
  variables_.insert(std::move(shadowed));

  LlvmValue result = code_.Get(total);
  if (!across_lanes) return result;
  for (int half = lanes / 2; half > 0; half /= 2) {
    auto part = [&](int first) {
      return code_.Compute({result.type.element, half}, "shufflevector ", result, ", ", result.type,
                           " poison, ", LaneNumbers(half, "i32", first));
    };
    result = EmitScalarOp(code_, reduce.combine(), reduce.dtype(), reduce.dtype(),
                          {part(0), part(half)});
  }
  return code_.Extract(result, I64(0));
}

}  // namespace limber
