#include "compiler/ops/segments.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"

namespace limber {

Value CombineSegments(Builder& op, Value terms, Value segments, int64_t axis, Dim count, Op combine,
                      Expr initial) {
  Expect(IsInteger(segments.dtype()), "expected integer segments, got ", segments.type());
  RequireBroadcastsTo(op, segments, terms.shape());
  // One more segment collects what is dropped.
  const Shape shape = terms.shape().With(axis, count + 1);
  op.RequireValidShape(shape);
  const Value places = op.Generate(DType::kInt64, terms.shape(), [&](const Index& at) {
    const Expr segment = Cast(DType::kInt64, Broadcasted(segments, terms.shape(), at));
    return Select(segment >= 0 && segment < count, segment, count);
  });
  const Value totals =
      ScatterElements(op, Full(op, terms.dtype(), shape, initial), places, terms, axis, combine);
  return Narrow(op, totals, axis, 0, count);
}

}  // namespace limber
