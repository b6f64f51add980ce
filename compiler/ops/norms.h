#pragma once

#include "compiler/ir/builder.h"

// Norms of any order. The axes that they reduce stay with size 1.
namespace limber {

// The order 0 counts what is not zero.
Value VectorNorm(Builder& op, Value x, double order, const Axes& axes);

// The greatest sum of a column's magnitudes for the order 1, and of a row's for an infinite one. A
// negative order takes the least.
Value MatrixNorm(Builder& op, Value x, double order, const Axes& plane);

// Between each row of `a` and each of `b`, as [..., rows of a, rows of b].
Value Distances(Builder& op, Value a, Value b, double order);

}  // namespace limber
