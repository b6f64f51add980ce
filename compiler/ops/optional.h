#pragma once

#include "compiler/ir/builder.h"

// Values that may be absent. Each of these also takes a plain value, which is always present.
namespace limber {

// The shape of `content` does not matter.
Value Absent(Builder& op, Type content);
Value AsOptional(Builder& op, Value x);

Condition IsPresent(Builder& op, Value x);
// Fails the run if there is none.
Value Content(Builder& op, Value x);

}  // namespace limber
