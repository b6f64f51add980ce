#pragma once

#include "compiler/ir/builder.h"

namespace limber {

// Which one counts, of keys that are equal.
enum class Duplicate : uint8_t { kFirst, kLast };

// The position of each element of `x` in `keys`, a constant list of its type, or else the length of
// that list. -0 equals 0, and NaN equals NaN.
Value PositionsAmong(Builder& op, Value x, Value keys, Duplicate winner);

// For each element of `x`, the element of `values` that belongs to its key, or else `otherwise`.
Value LookUp(Builder& op, Value x, Value keys, Value values, Scalar otherwise, Duplicate winner);

}  // namespace limber
