#pragma once

#include "compiler/backends/routine_call.h"

namespace limber {

// The scales that let a routine multiply by these constant weights, as packed by PackPanels, with
// fewer multiplications. All are null if the weights are too few to gain from that.
cpu::BalanceOf<Symbolic> BalanceOfPanels(Builder& op, Value panels);

}  // namespace limber
