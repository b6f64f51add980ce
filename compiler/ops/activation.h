#pragma once

#include "compiler/ir/expr.h"

// Activation functions of one element. Each keeps a NaN, takes its limit at the infinities, and in
// float32 needs nothing but vector instructions.
namespace limber {

// exp(x) - 1 and log(1 + x), accurate near 0 too.
Expr Expm1(Expr x);
Expr Log1p(Expr x);

Expr Affine(Expr x, double slope, double offset);
Expr Relu(Expr x);
Expr LeakyRelu(Expr x, Expr slope);
Expr ThresholdedRelu(Expr x, double threshold);
Expr Elu(Expr x, double alpha);
Expr Celu(Expr x, double alpha);
Expr Shrink(Expr x, double threshold, double bias);

Expr Sigmoid(Expr x);
Expr HardSigmoid(Expr x, double slope, double offset);
Expr ScaledTanh(Expr x, double height, double slope);
Expr Softplus(Expr x);
Expr Softsign(Expr x);

Expr Swish(Expr x, double sharpness = 1);
Expr HardSwish(Expr x);
Expr Gelu(Expr x);
Expr TanhGelu(Expr x);
Expr Mish(Expr x);

}  // namespace limber
