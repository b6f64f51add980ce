#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// Of a tensor without elements, the least is huge and the greatest hugely negative.
struct Bounds {
  Dim least;
  Dim greatest;
};

// The extremes of a tensor of integers, as sizes. They are read once however many operators ask,
// as each layer of a decoder does, and let those check all the elements without a kernel.
Bounds ReadBounds(Builder& op, Value integers);

}  // namespace limber
