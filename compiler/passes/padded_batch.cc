#include "compiler/passes/padded_batch.h"

#include <algorithm>

#include "compiler/ops/scan.h"

namespace limber {

std::optional<RowLayout> RowLayout::Of(const Shape& shape, const PaddedBatch& batch) {
  auto holder = std::ranges::find(shape, batch.sequences);
  if (holder == shape.end()) {
    holder = std::ranges::find_if(
        shape, [&](Dim size) { return DivideExactly(size, batch.sequences).has_value(); });
  }
  if (holder == shape.end()) return std::nullopt;
  const auto axis = static_cast<int>(holder - shape.begin());
  const Dim rest = *DivideExactly(*holder, batch.sequences);
  const Shape inner = shape.With(axis, rest);
  const auto positions = std::ranges::find(inner, batch.length);
  if (positions == inner.end()) return std::nullopt;
  return RowLayout(axis, {batch.sequences, rest}, static_cast<int>(positions - inner.begin()));
}

Shape RowLayout::PackedShape(const Shape& shape, Dim rows) const {
  return shape.With(sequence_axis_, parts_[1]).With(position_axis_, rows);
}

Row RowLayout::RowOf(const Index& at) const {
  const Index parts = Unflatten(at[sequence_axis_], parts_);
  return {parts[0], at.With(sequence_axis_, parts[1])[position_axis_]};
}

Index RowLayout::Packed(const Index& at, Expr packed_row) const {
  return at.With(sequence_axis_, Unflatten(at[sequence_axis_], parts_)[1])
      .With(position_axis_, packed_row);
}

Index RowLayout::Padded(const Index& packed_at, const Row& row) const {
  const Index at = packed_at.With(position_axis_, row.position);
  return at.With(sequence_axis_, Flatten({row.sequence, at[sequence_axis_]}, parts_));
}

Span Span::Over(Dim variable) const {
  if (variable.constant()) return *this;
  // Even a bound that is the same for all values may only be read if there is one.
  auto extreme = [&](Op combine, Expr bound) {
    const Dim visited =
        bound.DependsOn(variable) ? variable : Dim::FreshIndex(Min(variable.extent(), 1));
    return ReduceOver(combine, visited, bound);
  };
  return {extreme(Op::kMinimum, first), extreme(Op::kMaximum, end)};
}

PackedRows::PackedRows(Builder& op, const PaddedBatch& batch, const Span& span, Dim count) {
  const Shape shape = {batch.sequences};
  const Index at = LoopIndex(shape);
  firsts_ = op.Materialize(shape, Clamp(span.first, 0, batch.length));
  ends_ = op.Materialize(shape, Clamp(span.end, firsts_[at], batch.length));
  const Value counts = op.Materialize(shape, ends_[at] - firsts_[at]);
  shifts_ = op.Materialize(shape, Accumulate(op, counts, 0, Op::kAdd)[at] - ends_[at]);
  const Expr total = Reduce(Op::kAdd, batch.sequences, [&](Expr k) { return counts[{k}]; });
  op.Add(primitive::Read{primitive::Read::Source::kScalar, count}, {op.Materialize({}, total)}, {});
  sequences_ =
      op.Update(op.Materialize({count}, Dim(0)), {batch.sequences, batch.length},
                [&](const Index& row, Value) -> Builder::Store {
                  return {{PlaceOf({row[0], row[1]})}, row[0], SpanOf(row[0]).Contains(row[1])};
                });
}

Row PackedRows::RowAt(Expr place) const {
  const Expr sequence = sequences_[{place}];
  return {sequence, PositionAt(sequence, place)};
}

}  // namespace limber
