#pragma once

#include "compiler/codegen/float_parts.h"

// The steps of the inline functions for which float64 has no wider type to turn to.
namespace limber::math {

// What rounding to float64 takes from ln 2.
inline constexpr double kLn2Rest = 0x1.abc9e3b39803fp-56;

Angle ReduceAnyWideAngle(Expr x);

// a^y for an `a` that is not negative. A power that is a float64, such as 10^3, comes out exactly.
Expr WidePowerOfMagnitude(Expr a, Expr y);

}  // namespace limber::math
