#pragma once

#include "compiler/ir/expr.h"

// Special functions of one element. Unless it says otherwise, each takes any float and gives a
// float64, which is NaN outside its domain.
namespace limber {

// log(exp(a) + exp(b)), in the type of its operands.
Expr LogAddExp(Expr a, Expr b);

// 1 - erf(x), and exp(x * x) times that.
Expr Erfc(Expr x);
Expr ScaledErfc(Expr x);
Expr InverseErf(Expr x);

// The logarithm and the inverse of the standard normal distribution function.
Expr LogNormalCdf(Expr x);
Expr NormalQuantile(Expr probability);

// The logarithm of the gamma function's magnitude, and its derivative.
Expr LogGamma(Expr x);
Expr Digamma(Expr x);
// That derivative of Digamma.
Expr Polygamma(int64_t order, Expr x);
// The sum of (q + k) ^ -s for k from 0.
Expr HurwitzZeta(Expr s, Expr q);

// The modified Bessel function of the first kind, of order 0 or 1, and exp(-|x|) times that.
Expr BesselI(int order, Expr x);
Expr ScaledBesselI(int order, Expr x);

}  // namespace limber
