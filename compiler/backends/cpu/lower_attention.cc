#include "compiler/backends/attention_call.h"
#include "compiler/backends/cpu/lower.h"
#include "kernels/cpu/images.h"

namespace limber {
namespace {

// Queries that would need more floats than this are work enough for the threads.
constexpr int64_t kMostWorkspace = 1 << 17;

// The 16-bit elements that a float32 tensor is a view of, if it is one.
std::optional<Expr> HalvesBehind(Value tensor) {
  Expr element = tensor[LoopIndex(tensor.shape())];
  while (IsView(element) && ElementOf(element.tensor()) != nullptr) element = Inline(element);
  const bool widens =
      element.op() == Op::kCast && IsHalf(element.operand(0).dtype()) && IsView(element.operand(0));
  return widens ? std::optional(element.operand(0)) : std::nullopt;
}

}  // namespace

Lowered LowerAttention(Builder& op, const composite::Attention& attention, Value result) {
  AttentionPlan plan = PlanAttention(attention, result);
  cpu::AttentionCall<Symbolic>& call = plan.arguments;
  const std::optional<Expr> key = HalvesBehind(attention.key);
  const std::optional<Expr> value = HalvesBehind(attention.value);
  if (key && value && key->dtype() == value->dtype()) {
    call.key = DenseMatrices(op.Materialize(attention.key.shape(), *key));
    call.value = DenseMatrices(op.Materialize(attention.value.shape(), *value));
  }
  call.first_keys = attention.first_keys;
  call.key_ends = attention.key_ends;
  const Dim parts =
      MultiplySaturating(MultiplySaturating(call.batches, call.queries), cpu::kMostStretches);
  call.workspace_size =
      Min(MultiplySaturating(parts, call.value_depth + cpu::kPartOverhead), kMostWorkspace);
  const Value workspace(Type{DType::kFloat32, {call.workspace_size}});
  call.workspace = workspace;
  CallRoutine(op, cpu::TiledName("attention", DType::kFloat32, call.key.buffer.dtype()), call,
              plan.flops, {call.out.buffer, workspace});
  return Values{AttentionResult(op, attention, plan, result)};
}

}  // namespace limber
