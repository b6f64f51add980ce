#include "compiler/backends/attention_call.h"
#include "compiler/backends/cpu/lower.h"
#include "kernels/cpu/images.h"

namespace limber {
namespace {

// Queries that would need more floats than this are work enough for the threads.
constexpr int64_t kMostWorkspace = 1 << 17;

}  // namespace

Lowered LowerAttention(Builder& op, const composite::Attention& attention, Value result) {
  AttentionPlan plan = PlanAttention(attention, result);
  cpu::AttentionCall<Symbolic>& call = plan.arguments;
  auto stored = [](Value x) { return BeforeWidening(x[LoopIndex(x.shape())]); };
  const Expr key = stored(attention.key);
  const Expr value = stored(attention.value);
  if (IsHalf(key.dtype()) && value.dtype() == key.dtype()) {
    call.key = DenseMatrices(op.Materialize(attention.key.shape(), key));
    call.value = DenseMatrices(op.Materialize(attention.value.shape(), value));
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
