#pragma once

#include "compiler/ir/builder.h"

namespace limber {

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };

// Adds elements before and after each axis; a negative count removes some first. `fill` is for
// kConstant.
Value Pad(Builder& op, Value x, const Shape& before, const Shape& after,
          PadMode mode = PadMode::kConstant, Expr fill = 0);

// Crops or pads with zeros to `shape`, evenly on both sides, with any odd element at the end.
Value FitCentered(Builder& op, Value x, const Shape& shape);

}  // namespace limber
