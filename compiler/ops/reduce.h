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

enum class Statistic : uint8_t {
  kSum,
  kMean,
  kProduct,
  kMinimum,
  kMaximum,
  kL1Norm,
  kL2Norm,
  kSumOfSquares,
  kLogSum,
  kLogSumExp,
};

// A statistic of `x` over some axes, in the type of `x`. Which axes they are may come from data.
Value Summarize(Builder& op, Value x, Statistic statistic, const Shape& axes, bool keep_axes);

// The first or last position along `axis`, which stays with size 1, of the kMinimum or kMaximum.
// A NaN counts as either.
Value ArgExtreme(Builder& op, Value x, int64_t axis, Op extreme, bool last = false);

// 1 at the first maximum along `axis`, and 0 elsewhere.
Value Hardmax(Builder& op, Value x, int64_t axis);
Value Softmax(Builder& op, Value x, int64_t axis);
// The same, but a row with nothing but minus infinity gives zeros.
Value SafeSoftmax(Builder& op, Value x, int64_t axis);
Value LogSoftmax(Builder& op, Value x, int64_t axis);

}  // namespace limber
