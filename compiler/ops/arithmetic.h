#pragma once

#include "compiler/ir/builder.h"

// Arithmetic on single elements, beyond what the IR has.
namespace limber {

// A float in its ComputeType, and anything else as a float64.
Expr AsReal(Expr x);

Expr Square(Expr x);
Expr Sign(Expr x);
Expr IsInfinite(Expr x);
Expr IsFinite(Expr x);

// `divisor`, with a fault where it is an integer zero.
Expr CheckedDivisor(const Builder& op, Expr divisor);

// In the ComputeType of `base`, whatever the exponent's type. Powers of integers by integers are
// exact, and wrap around; negative ones round toward zero.
Expr Power(Expr base, Expr exponent);

}  // namespace limber
