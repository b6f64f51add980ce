#pragma once

#include "compiler/ir/builder.h"

// Operators that only move elements. All but Concat are views, which cost nothing once fused.
namespace limber {

Value Reshape(Builder& op, Value x, const Shape& shape);
Value Transpose(Builder& op, Value x, const Axes& permutation);
Value MoveAxis(Builder& op, Value x, int64_t from, int64_t to);
Value Unsqueeze(Builder& op, Value x, const Axes& axes);
Value Squeeze(Builder& op, Value x, const Axes& axes);

// Broadcasts `x` and `shape` against each other.
Value Expand(Builder& op, Value x, const Shape& shape);

// Elements start, start + step, ... of one axis. The caller makes sure that all `count` exist.
Value Narrow(Builder& op, Value x, int64_t axis, Dim start, Dim count, Dim step = 1);

Value Concat(Builder& op, const Values& inputs, int64_t axis);

}  // namespace limber
