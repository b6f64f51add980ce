#pragma once

#include <vector>

#include "compiler/ir/expr.h"

// Taking a float32 or a float64 apart and putting it together, for the inline functions.
namespace limber::math {

inline bool IsWide(Expr x) { return x.dtype() == DType::kFloat64; }

// The number that suits the type of `x`.
inline double ByType(Expr x, double for_float32, double for_float64) {
  return IsWide(x) ? for_float64 : for_float32;
}

// The integer of the same width, and back.
Expr Bits(Expr x);
Expr FromBits(Expr bits);

// Of such an integer, if the power is a normal number.
Expr PowerOfTwo(Expr exponent);

// `magnitude` must not be negative.
Expr WithSignOf(Expr x, Expr magnitude);

// Adding this to a number like `x` leaves the nearest integer in the low bits.
Expr Shifter(Expr x);

// From the constant term up.
Expr Polynomial(Expr x, absl::Span<const double> coefficients);

// 1 / n! and 1 / n, for n from `first` to `last`.
std::vector<double> InverseFactorials(int first, int last, int step = 1);
std::vector<double> Reciprocals(int first, int last, int step);

// x * 2^exponent, in two steps that reach the subnormals and infinity.
Expr TimesPowerOfTwo(Expr x, Expr exponent);

// x = 2^exponent * mantissa, with the mantissa between the roots of 1/2 and 2. Both are floats.
struct SplitNumber {
  Expr exponent;
  Expr mantissa;
};
SplitNumber SplitNearOne(Expr x);

// x = quadrant * pi / 2 + rest, give or take whole turns.
struct Angle {
  Expr quadrant;
  Expr rest;
};

}  // namespace limber::math
