#include "compiler/backends/attention_plan.h"
#include "compiler/backends/cpu/lower.h"
#include "kernels/cpu/images.h"

namespace limber {
namespace {

// Queries that would need more floats than this are work enough for the threads.
constexpr int64_t kMostWorkspace = 1 << 17;

// A matrix for each head of each sequence, in a new tensor of the plan's shape.
primitive::Call::Matrices SideBySide(const Shape& shape, Dim batches) {
  const Dim batch = Dim::Index(0, batches);
  const Dim heads = shape[2];
  return {.buffer = Value(Type{DType::kFloat32, shape}),
          .batches = batches,
          .offset = (batch / heads * shape[1] * heads + batch % heads) * shape[3],
          .row_stride = heads * shape[3]};
}

}  // namespace

Lowered LowerAttention(Builder& op, const composite::Attention& attention, Value result) {
  const AttentionPlan plan(attention, result);
  const Shape& scores = attention.scores.shape();
  cpu::AttentionCall<Symbolic> call = {.batches = scores[0],
                                       .queries = scores[1],
                                       .keys = scores[2],
                                       .key_depth = attention.key.dim(2),
                                       .value_depth = attention.value.dim(2),
                                       .zeroed_rows = attention.zeroed_rows,
                                       .scale = attention.scale,
                                       .query = DenseMatrices(attention.query),
                                       .key = DenseMatrices(attention.key),
                                       .value = DenseMatrices(attention.value),
                                       .out = SideBySide(plan.shape(), scores[0]),
                                       .score = {scores, ScoreOf(attention)},
                                       .first_keys = attention.first_keys,
                                       .key_ends = attention.key_ends};
  auto stored = [](Value x) { return BeforeWidening(x[LoopIndex(x.shape())]); };
  const Expr key = stored(attention.key);
  const Expr value = stored(attention.value);
  if (IsHalf(key.dtype()) && value.dtype() == key.dtype()) {
    call.key = DenseMatrices(op.Materialize(attention.key.shape(), key));
    call.value = DenseMatrices(op.Materialize(attention.value.shape(), value));
  }
  const Dim parts =
      MultiplySaturating(MultiplySaturating(call.batches, call.queries), cpu::kMostStretches);
  call.workspace_size =
      Min(MultiplySaturating(parts, call.value_depth + cpu::kPartOverhead), kMostWorkspace);
  const Value workspace(Type{DType::kFloat32, {call.workspace_size}});
  call.workspace = workspace;
  CallRoutine(op, cpu::TiledName("attention", DType::kFloat32, call.key.buffer.dtype()), call,
              plan.flops(), {call.out.buffer, workspace});
  return Values{plan.Result(op, [&](const Index& at) { return call.out.buffer[at]; })};
}

}  // namespace limber
