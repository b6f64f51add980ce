#include "compiler/backends/attention_plan.h"

#include "compiler/backends/lowering.h"

namespace limber {

AttentionPlan::AttentionPlan(const composite::Attention& attention, Value result)
    : attention_(attention), result_(result) {
  const Axes& axes = attention.batch_axes;
  const int sequence_rank =
      axes.rank() - (!axes.empty() && result.dim(axes[-1]).constant() ? 1 : 0);
  lists_ = {axes.Before(sequence_rank), attention.query_axes, axes.From(sequence_rank),
            attention.feature_axes};
}

Shape AttentionPlan::shape() const {
  Shape shape;
  for (const Axes& axes : lists_) shape.push_back(Product(result_.shape().Pick(axes)));
  return shape;
}

Dim AttentionPlan::flops() const {
  return Flops(attention_.scores.shape().Then({attention_.key.dim(2) + attention_.value.dim(2)}));
}

Value AttentionPlan::Result(Builder& op, Builder::Element element) const {
  return Ungrouped(op, result_, lists_, element);
}

}  // namespace limber
