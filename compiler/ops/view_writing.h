#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// `base`, with `elements` in the place of those that view(base) shows. `view` must only move
// elements, and is called more than once.
Value WriteThrough(Builder& op, Value base, absl::FunctionRef<Value(Value)> view, Value elements);

}  // namespace limber
