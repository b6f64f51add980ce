#pragma once

#include "compiler/ir/builder.h"

// Sequences of tensors. A negative position counts from the end, and one out of range fails the
// run.
namespace limber {

Value MakeSequence(Builder& op, DType dtype, const Values& elements = {});

Dim Length(Builder& op, Value sequence);
Value ElementAtPosition(Builder& op, Value sequence, Dim position);
Value Insert(Builder& op, Value sequence, Value element, Dim position);
Value Append(Builder& op, Value sequence, Value element);
Value Erase(Builder& op, Value sequence, Dim position);

// Joins the elements along one of their axes, or along a new one. There must be some.
Value Join(Builder& op, Value sequence, int64_t axis, bool new_axis);

// Joins `length` elements along a new axis. If there are none, a size that is not known is 0.
Value Stack(Builder& op, Value sequence, Dim length, int64_t axis);

// Parts of `size` along an axis, of which the last may be smaller.
Value SplitEvenly(Builder& op, Value x, int64_t axis, Dim size);
// Parts of the sizes in a vector.
Value SplitBySizes(Builder& op, Value x, int64_t axis, Value sizes);
// The slices along an axis, without that axis.
Value Unstack(Builder& op, Value x, int64_t axis);

}  // namespace limber
