#pragma once

#include "compiler/ir/expr.h"

// Conversions of one element that differ from the IR's Cast.
namespace limber {

// What lies beyond the finite values of `dtype` becomes the nearest of them. A float that goes to
// an integer must be a whole number, and a NaN gives 0.
Expr SaturatingCast(DType dtype, Expr x);

enum class Rounding : uint8_t { kUp, kDown, kNearest };

// The magnitude of `x` as a float8_e8m0. Ties round up. What is out of range saturates, or is NaN.
Expr CastToPowerOfTwo(Expr x, Rounding rounding, bool saturate);

}  // namespace limber
