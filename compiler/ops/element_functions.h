#pragma once

#include "compiler/ir/builder.h"

// NumPy's functions of one or two elements. Their operands have one ComputeType.
namespace limber {

// Toward zero, and to the nearest multiple of 10 ^ -decimals. Both take floats.
Expr Truncate(Expr x);
Expr RoundToDecimals(Expr x, int64_t decimals);

// Set for -0 too.
Expr SignBit(Expr x);
Expr CopySign(Expr magnitude, Expr sign);

// The remainder has the sign of `a`, or of `b` if the quotient is rounded down as in Python. An
// integer zero as `b` is a fault.
Expr TruncatedRemainder(const Builder& op, Expr a, Expr b);
Expr FlooredRemainder(const Builder& op, Expr a, Expr b);
Expr FlooredQuotient(const Builder& op, Expr a, Expr b);

// These give NaN only if both are.
Expr MaxOfNumbers(Expr a, Expr b);
Expr MinOfNumbers(Expr a, Expr b);

Expr ReplaceNonFinite(Expr x, Expr nan, Expr infinity, Expr minus_infinity);

struct Closeness {
  double relative;  // to `b`
  double absolute;
  bool nans_agree;
};
Expr IsClose(Expr a, Expr b, const Closeness& closeness);

// Without the overflow of the squares.
Expr Hypotenuse(Expr a, Expr b);

// sin(pi x) / (pi x)
Expr Sinc(Expr x);

// 0 below zero, and 1 above it.
Expr Heaviside(Expr x, Expr at_zero);

}  // namespace limber
