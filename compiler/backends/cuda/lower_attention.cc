#include "compiler/backends/attention_plan.h"
#include "compiler/backends/cuda/calls.h"
#include "compiler/backends/cuda/lower.h"

namespace limber {
namespace {

using enum DType;

// Enough to keep the largest GPU's processors busy.
constexpr int64_t kWantedBlocks = 192;

DType TypeBeforeWidening(Value matrices) {
  return BeforeWidening(matrices[LoopIndex(matrices.shape())]).dtype();
}

// How many blocks share the keys of a query. A part has to be worth its merging, and a lone query's
// part so short that its running sums do not drift.
Dim PartsFor(Dim batches, Dim queries, Dim keys) {
  if (queries == keys) return 1;
  auto to_fill = [&](Dim blocks) { return CeilDivide(kWantedBlocks, Max(batches * blocks, 1)); };
  const Dim by_queries = Max(Min(to_fill(queries), keys / 16), keys / 4096);
  const Dim by_tiles =
      Min(to_fill(CeilDivide(queries, GpuAttentionCall::kTileQueries)), keys / 128);
  return Max(Select(queries <= GpuAttentionCall::kFewQueries, by_queries, by_tiles), 1);
}

Value Merged(Builder& op, const GpuAttentionCall& call) {
  const Value sums = call.epilogue.target;
  const Value weights = call.part_weights.tensor();
  const Shape shape = sums.shape().From(1);
  const Index at = LoopIndex(shape);
  auto greatest_of = [&](Expr part) { return weights[at.With(-1, 0).Inserting(0, part)]; };
  const Expr origin = OriginOfWeights(Reduce(Op::kMaximum, sums.dim(0), greatest_of));
  auto over_parts = [&](Value tensor, Expr last) {
    return Reduce(Op::kAdd, sums.dim(0), [&](Expr part) {
      return tensor[at.With(-1, last).Inserting(0, part)] * Exp(greatest_of(part) - origin);
    });
  };
  return op.Materialize(shape, call.Normalized(over_parts(sums, at[-1]), over_parts(weights, 1)));
}

}  // namespace

Lowered LowerGpuAttention(Builder& op, const composite::Attention& attention, Value result,
                          Precision precision) {
  for (Dim depth : {attention.key.dim(2), attention.value.dim(2)}) {
    if (depth.constant() < 1 || depth.constant() > GpuAttentionCall::kMostDepth) {
      return Decline("the depth of a head is ", depth, ", and not from 1 to ",
                     GpuAttentionCall::kMostDepth);
    }
  }
  const AttentionPlan plan(attention, result);
  const Shape& scores = attention.scores.shape();
  const Dim parts = PartsFor(scores[0], scores[1], scores[2]);
  GpuAttentionCall call = {
      .zeroed_rows = attention.zeroed_rows,
      .factor_type = FactorType(TypeBeforeWidening(attention.query),
                                TypeBeforeWidening(attention.value), precision),
      .scale = attention.scale,
      .query = ReadingHook(attention.query),
      .key = ReadingHook(attention.key),
      .value = ReadingHook(attention.value),
      .score = {scores, ScoreOf(attention)},
      .epilogue = StoringHook(plan.shape().Inserting(0, parts))};
  const Value sums = call.epilogue.target;
  if (parts == 1) {
    CallGpuKernel(op, call, plan.flops(), {sums});
    return Values{plan.Result(op, [&](const Index& at) { return sums[at.Inserting(0, 0)]; })};
  }
  call.part_weights = Value(Type{kFloat32, sums.shape().With(-1, 2)});
  CallGpuKernel(op, call, plan.flops(), {sums, call.part_weights.tensor()});
  const Value merged = Merged(op, call);
  return Values{plan.Result(op, [&](const Index& at) { return merged[at]; })};
}

}  // namespace limber
