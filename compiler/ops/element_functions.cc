#include "compiler/ops/element_functions.h"

#include <cmath>
#include <numbers>

#include "compiler/ops/arithmetic.h"

namespace limber {
namespace {

Expr HasOtherSign(Expr remainder, Expr divisor) {
  return Ne(remainder, 0) && Ne(remainder < 0, divisor < 0);
}

}  // namespace

Expr Truncate(Expr x) { return Select(x < 0, Ceil(x), Floor(x)); }

Expr RoundToDecimals(Expr x, int64_t decimals) {
  if (decimals == 0) return Round(x);
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  return decimals > 0 ? Round(x * scale) / scale : Round(x / scale) * scale;
}

Expr SignBit(Expr x) {
  if (!IsFloat(x.dtype())) return x < 0;
  return Bitcast(x.dtype() == DType::kFloat64 ? DType::kInt64 : DType::kInt32, x) < 0;
}

Expr CopySign(Expr magnitude, Expr sign) {
  return Select(sign < 0 || 1 / sign < 0, -Abs(magnitude), Abs(magnitude));
}

Expr TruncatedRemainder(const Builder& op, Expr a, Expr b) {
  return IsFloat(a.dtype()) ? Apply(Math::fmod, {a, b}) : a % CheckedDivisor(op, b);
}

Expr FlooredRemainder(const Builder& op, Expr a, Expr b) {
  if (!IsFloat(a.dtype())) return FloorModulo(a, CheckedDivisor(op, b));
  const Expr remainder = TruncatedRemainder(op, a, b);
  return Select(HasOtherSign(remainder, b), remainder + b, remainder);
}

// It is not floor(a / b) where that quotient rounds to a whole number.
Expr FlooredQuotient(const Builder& op, Expr a, Expr b) {
  if (!IsFloat(a.dtype())) return FloorDivide(a, CheckedDivisor(op, b));
  const Expr remainder = TruncatedRemainder(op, a, b);
  const Expr quotient = (a - remainder) / b - Cast(a.dtype(), HasOtherSign(remainder, b));
  return Select(Eq(b, 0), a / b, Round(quotient));
}

Expr MaxOfNumbers(Expr a, Expr b) { return Select(IsNan(a) || b > a, b, a); }

Expr MinOfNumbers(Expr a, Expr b) { return Select(IsNan(a) || b < a, b, a); }

Expr ReplaceNonFinite(Expr x, Expr nan, Expr infinity, Expr minus_infinity) {
  return Select(IsNan(x), nan, Select(IsInfinite(x), Select(x > 0, infinity, minus_infinity), x));
}

Expr IsClose(Expr a, Expr b, const Closeness& closeness) {
  const Expr distance = Abs(AsReal(a) - AsReal(b));
  return Eq(a, b) || (Condition(closeness.nans_agree) && IsNan(a) && IsNan(b)) ||
         (IsFinite(distance) &&
          distance <= closeness.absolute + Abs(closeness.relative * AsReal(b)));
}

Expr Hypotenuse(Expr a, Expr b) {
  const Expr longer = Max(Abs(a), Abs(b));
  const Expr ratio = Min(Abs(a), Abs(b)) / longer;
  const Expr length = Select(IsNan(ratio), longer, longer * Sqrt(1 + Square(ratio)));
  return Select(IsInfinite(a) || IsInfinite(b), Highest(length.dtype()), length);
}

Expr Sinc(Expr x) {
  const Expr angle = x * std::numbers::pi;
  return Select(Eq(x, 0), 1, Sin(angle) / angle);
}

Expr Heaviside(Expr x, Expr at_zero) {
  return Select(Eq(AsReal(x), 0), at_zero, Cast(at_zero.dtype(), AsReal(x) > 0));
}

}  // namespace limber
