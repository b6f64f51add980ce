#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ops/axis_choice.h"

// Reshapes whose result's shape has to be worked out.
namespace limber {

// What a 0 in the target of a reshape stands for.
enum class Zero : uint8_t { kItself, kInputSize };

// One size of `target` may be -1, for whatever makes the counts of elements agree.
Value ReshapeInferring(Builder& op, Value x, const Shape& target, Zero zero = Zero::kItself);

Value Squeeze(Builder& op, Value x, const AxisChoice& axes);
// The axes are those of the result.
Value Unsqueeze(Builder& op, Value x, const AxisChoice& axes);

}  // namespace limber
