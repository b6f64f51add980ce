#pragma once

#include "absl/functional/function_ref.h"
#include "compiler/ir/builder.h"

namespace limber {

// Combines term(index) over `axes` of `shape`, which stay with size 1, and stores finish(total) as
// `dtype`. Narrow types accumulate in their ComputeType.
Value ReduceAxes(
    Builder& op, DType dtype, const Shape& shape, const Axes& axes, Op combine,
    Builder::Element term,
    absl::FunctionRef<Expr(Expr total)> finish = [](Expr total) { return total; });

// The same for the elements of `x`, with the result in its ComputeType.
Value ReduceAxes(Builder& op, Value x, const Axes& axes, Op combine);

Value Softmax(Builder& op, Value x, int64_t axis);
Value LogSoftmax(Builder& op, Value x, int64_t axis);

}  // namespace limber
