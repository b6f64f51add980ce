#pragma once

#include "compiler/ops/elementwise.h"

namespace limber::onnx_import {

// The sum has the shape of the first term, and its ComputeType. Later terms may be absent.
inline Value SumOnto(Builder& op, Value first, const Values& terms) {
  ExpectFloat(first);
  for (Value term : terms) {
    if (!term) continue;
    ExpectSameType(first, term);
    RequireBroadcastsTo(op, term, first.shape());
  }
  return op.Generate(ComputeType(first.dtype()), first.shape(), [&](const Index& at) {
    Expr sum = Widen(first[at]);
    for (Value term : terms) {
      if (term) sum = sum + Widen(Broadcasted(term, first.shape(), at));
    }
    return sum;
  });
}

// A view of `x`, which must have just this shape, in these very sizes. What it is added to then
// provably broadcasts nothing. `name` is for the message, and `x` may be absent.
inline Value InShape(Builder& op, std::string_view name, Value x, const Shape& shape) {
  if (!x) return x;
  RequireShape(op, name, x, shape);
  return op.Generate(x.dtype(), shape, [&](const Index& at) { return x[at]; });
}

}  // namespace limber::onnx_import
