#pragma once

#include <vector>

#include "compiler/ir/expr.h"

// The index arithmetic that views are made of.
namespace limber {

// The loop variables of a kernel over `shape`: Dim::Index(axis, shape[axis]).
Shape LoopVariables(const Shape& shape);

Index ToIndex(const Shape& sizes);
inline Index LoopIndex(const Shape& shape) { return ToIndex(LoopVariables(shape)); }

// `element`, written over the loop variables of `shape`, at another index.
Expr ElementAt(Expr element, const Shape& shape, const Index& at);

// The position of `at` in row-major order, and its inverse.
Expr Flatten(const Index& at, const Shape& shape);
Index Unflatten(Expr position, const Shape& shape);

// The index into `to` that has the position which `at` has in `from`. Axes are split and merged in
// the smallest groups whose sizes provably agree, so that the others stay plain.
Index ReshapeIndex(const Index& at, const Shape& from, const Shape& to);

// The index into `to` of the element that broadcasts to `at` in `from`.
Index BroadcastIndex(const Index& at, const Shape& from, const Shape& to);

// Whether `load`, within a kernel over `shape`, reads its whole tensor in order.
bool ReadsInOrder(Expr load, const Shape& shape);

}  // namespace limber
