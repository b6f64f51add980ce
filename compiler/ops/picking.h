#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// GatherElements, where the two broadcast against each other on the other axes.
Value TakeAlongAxis(Builder& op, Value x, Value indices, int64_t axis);

// Whether each element of `x` equals any of `set`.
Value IsIn(Builder& op, Value x, Value set);

}  // namespace limber
