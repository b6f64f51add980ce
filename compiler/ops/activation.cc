#include "compiler/ops/activation.h"

#include <numbers>

#include "compiler/ops/arithmetic.h"

namespace limber {

Expr Expm1(Expr x) {
  if (x.dtype() == DType::kFloat64) return Apply(Math::expm1, {x});
  // Below 1/4, six terms of the Taylor series are exact to float32.
  Expr series = 1.0 / 720;
  for (double factorial : {120, 24, 6, 2, 1}) series = MultiplyAdd(series, x, 1 / factorial);
  return Select(Abs(x) < 0.25, series * x, Exp(x) - 1);
}

Expr Log1p(Expr x) {
  if (x.dtype() == DType::kFloat64) return Apply(Math::log1p, {x});
  // Puts back, to first order, what rounding the sum has lost. That is NaN at -1 and at infinity.
  const Expr sum = 1 + x;
  const Expr lost = (x - (sum - 1)) / sum;
  return Log(sum) + Select(IsNan(lost), 0, lost);
}

Expr Affine(Expr x, double slope, double offset) { return x * slope + offset; }

Expr Relu(Expr x) { return Max(x, 0); }

Expr LeakyRelu(Expr x, Expr slope) { return Select(x < 0, x * slope, x); }

Expr ThresholdedRelu(Expr x, double threshold) { return Select(x > threshold, x, 0); }

Expr Elu(Expr x, double alpha) { return Select(x < 0, alpha * Expm1(x), x); }

Expr Celu(Expr x, double alpha) { return Select(x < 0, alpha * Expm1(x / alpha), x); }

Expr Shrink(Expr x, double threshold, double bias) {
  return Select(x < -threshold, x + bias, Select(x > threshold, x - bias, 0));
}

Expr Sigmoid(Expr x) { return 1 / (1 + Exp(-x)); }

Expr HardSigmoid(Expr x, double slope, double offset) { return Clamp(x * slope + offset, 0, 1); }

Expr ScaledTanh(Expr x, double height, double slope) { return height * Tanh(slope * x); }

Expr Softplus(Expr x) { return Relu(x) + Log1p(Exp(-Abs(x))); }

Expr Softsign(Expr x) { return Select(IsInfinite(x), Sign(x), x / (1 + Abs(x))); }

Expr Swish(Expr x, double sharpness) { return x * Sigmoid(x * sharpness); }

Expr HardSwish(Expr x) { return x * HardSigmoid(x, 1.0 / 6, 0.5); }

Expr Gelu(Expr x) { return x * MultiplyAdd(Erf(x * (std::numbers::sqrt2 / 2)), 0.5, 0.5); }

Expr TanhGelu(Expr x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel in the negative tail.
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * Sigmoid(x * MultiplyAdd(x * x, 0.044715 * kSlope, kSlope));
}

Expr Mish(Expr x) {
  // tanh(log(1 + e)) is n / (n + 2), which has rounded to 1 long before n overflows.
  const Expr e = Exp(Min(x, 40));
  const Expr n = e * (e + 2);
  return x * (n / (n + 2));
}

}  // namespace limber
