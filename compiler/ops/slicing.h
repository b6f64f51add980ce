#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ops/axis_choice.h"

namespace limber {

// As Python's x[start:end:step] on each chosen axis: negative bounds count from the end, and all
// are clamped. Going backwards, a start before the first element is the first element.
Value Slice(Builder& op, Value x, const AxisChoice& axes, const Shape& starts, const Shape& ends,
            const Shape& steps);

// Consecutive parts of these sizes, which must add up to the axis.
Values Split(Builder& op, Value x, int64_t axis, const Shape& sizes);

Value Flip(Builder& op, Value x, int64_t axis);

// The slice at one position of an axis, without that axis. The position must be in range.
Value SliceAt(Builder& op, Value x, int64_t axis, Dim position);

}  // namespace limber
