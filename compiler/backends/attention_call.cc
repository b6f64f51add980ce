#include "compiler/backends/attention_call.h"

#include "compiler/backends/lowering.h"

namespace limber {

AttentionPlan PlanAttention(const composite::Attention& attention, Value result) {
  // Heads are stored side by side, which is how the projection that follows wants them.
  const Axes& axes = attention.batch_axes;
  const int sequence_rank =
      axes.rank() - (!axes.empty() && result.dim(axes[-1]).constant() ? 1 : 0);
  const Dim sequences = Product(result.shape().Pick(axes.Before(sequence_rank)));
  const Dim heads = Product(result.shape().Pick(axes.From(sequence_rank)));

  const Shape& scores = attention.scores.shape();
  const Dim depth = attention.query.dim(2);
  const Dim features = attention.value.dim(2);
  const Dim batch = Dim::Index(0, scores[0]);
  const primitive::Call::Matrices out = {
      .buffer = Value(Type{DType::kFloat32, {sequences, scores[1], heads, features}}),
      .batches = scores[0],
      .offset = batch / heads * scores[1] * heads * features + batch % heads * features,
      .row_stride = heads * features};
  return {.arguments = {.batches = scores[0],
                        .queries = scores[1],
                        .keys = scores[2],
                        .key_depth = depth,
                        .value_depth = features,
                        .zeroed_rows = attention.zeroed_rows,
                        .scale = attention.scale,
                        .query = DenseMatrices(attention.query),
                        .key = DenseMatrices(attention.key),
                        .value = DenseMatrices(attention.value),
                        .out = out,
                        .score = {scores, ScoreOf(attention)}},
          .flops = Flops(scores.Then({depth + features})),
          .sequence_axes = axes.Before(sequence_rank),
          .head_axes = axes.From(sequence_rank)};
}

Value AttentionResult(Builder& op, const composite::Attention& attention, const AttentionPlan& plan,
                      Value result) {
  return Ungrouped(
      op, result,
      {plan.sequence_axes, attention.query_axes, plan.head_axes, attention.feature_axes},
      [&](const Index& at) { return plan.arguments.out.buffer[at]; });
}

}  // namespace limber
