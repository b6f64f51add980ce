#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// For each row along the last axis, the sum of the `weights` at each integer from 0 to the greatest
// of all, or at the first `least_bins` if those are more. A negative integer fails the run.
Value BinCount(Builder& op, Value integers, Value weights, Dim least_bins);

// How many elements of `x` lie in each of `bins` equal parts from `low` to `high`, as int64. Only
// the last part includes its upper end. The bounds are scalars, and low < high.
Value Histogram(Builder& op, Value x, Dim bins, Expr low, Expr high);

// The rows and the columns, as [2, count], of the elements that Triangle keeps.
Value TriangleIndices(Builder& op, Dim rows, Dim columns, Dim offset, bool upper);

}  // namespace limber
