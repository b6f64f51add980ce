#pragma once

#include "compiler/ir/builder.h"

// Operators that shift a tensor along an axis, or combine it with a shifted copy.
namespace limber {

// What leaves one end comes in at the other.
Value Roll(Builder& op, Value x, int64_t axis, Dim shift);

// combine(next, previous) for each two neighbours.
Value OfNeighbors(Builder& op, Value x, int64_t axis, absl::FunctionRef<Expr(Expr, Expr)> combine);

// The differences of neighbours, taken `order` times. Bools differ or do not.
Value Differences(Builder& op, Value x, int64_t axis, int64_t order = 1);

// The area under each step of `heights`, which `widths` broadcasts to.
Value Trapezoids(Builder& op, Value heights, Value widths, int64_t axis);

}  // namespace limber
