#pragma once

#include "compiler/backends/routine_call.h"

namespace limber {

struct AttentionPlan {
  cpu::AttentionCall<Symbolic> arguments;
  Dim flops;
  Axes sequence_axes;  // These two share out the batch axes.
  Axes head_axes;
};

// The arguments of an attention routine, which are the same on every target.
AttentionPlan PlanAttention(const composite::Attention& attention, Value result);

// The Composite's result, once the routine has been called.
Value AttentionResult(Builder& op, const composite::Attention& attention, const AttentionPlan& plan,
                      Value result);

}  // namespace limber
