#pragma once

#include <optional>

#include "compiler/codegen/loop_nest.h"

// Making loops over windows and padding fast.
namespace limber {

// Spells out the short reductions that each lane along `variable` would run by itself, so that
// their taps share masks and offsets.
Expr UnrollWindows(Expr element, Dim variable);

// The stretch of a nest's innermost loop in which no lane meets the padding.
struct Interior {
  Expr first;  // These two may lie outside the loop, or in the wrong order.
  Expr end;
  Expr element;  // without the tests that hold there
};
std::optional<Interior> InteriorOf(const LoopNest& nest);

// Where the first part of a concatenation along `variable` ends, if `element` is one.
std::optional<Dim> SeamOf(Expr element, Dim variable);

// Makes what all lanes along `variable` agree on a branch, so that only the rest needs masks.
Expr BranchBeforeMasking(Expr element, Dim variable);

}  // namespace limber
