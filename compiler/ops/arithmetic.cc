#include "compiler/ops/arithmetic.h"

#include <bit>
#include <cmath>
#include <limits>

namespace limber {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Up to this power, a size stays a formula. Higher ones would be huge polynomials.
constexpr uint64_t kMaxPowerOfSize = 8;

Expr IntegerPower(Expr base, Expr exponent) {
  const uint64_t most = exponent.constant().value_or(Highest(exponent.dtype())).bits;
  const bool leaves_sizes = base.dtype() == DType::kInt64 && most > kMaxPowerOfSize;
  Expr square = leaves_sizes ? Cast(DType::kUInt64, base) : base;
  Expr power = Cast(square.dtype(), 1);
  for (int bit = 0; bit < std::bit_width(most); ++bit) {
    power = Select(Ne((exponent >> bit) & 1, 0), power * square, power);
    square = Square(square);
  }
  // The bits of a negative exponent have given 1 and -1 their right powers.
  return Select(exponent < 0 && Ne(Abs(base), 1), 0, Cast(base.dtype(), power));
}

// Unlike sqrt, pow gives no sign to the roots of -0 and -infinity.
Expr HalfPower(Expr x) { return Abs(Select(IsInfinite(x), x, Sqrt(x))); }

}  // namespace

Expr AsReal(Expr x) { return IsFloat(x.dtype()) ? Widen(x) : Cast(DType::kFloat64, x); }

Expr Square(Expr x) { return x * x; }

Expr Sign(Expr x) { return Select(x > 0, 1, Select(x < 0, -1, x)); }

Expr IsInfinite(Expr x) { return Eq(Abs(x), kInfinity); }

Expr IsFinite(Expr x) { return Abs(x) < kInfinity; }

Expr CheckedDivisor(const Builder& op, Expr divisor) {
  if (!IsInteger(divisor.dtype())) return divisor;
  return If(Ne(divisor, 0), divisor, op.Fault(divisor.dtype(), "integer division by zero"));
}

Expr Power(Expr base, Expr exponent) {
  base = Widen(base);
  const DType dtype = base.dtype();
  // A constant that the base's type holds exactly is taken in that type.
  if (const std::optional<Scalar> constant = exponent.constant()) {
    const double real = constant->real();
    if (IsFloat(dtype) && std::abs(real) == 0.5) return Pow(HalfPower(base), 2 * real);
    if (std::abs(real) < 0x1p53 && Scalar::FromReal(dtype, real).real() == real) {
      exponent = Cast(dtype, exponent);
    }
  }
  if (IsInteger(dtype) && IsInteger(exponent.dtype())) return IntegerPower(base, exponent);
  if (ComputeType(exponent.dtype()) == dtype) return Pow(base, exponent);
  return Cast(dtype, Pow(Cast(DType::kFloat64, base), Cast(DType::kFloat64, exponent)));
}

}  // namespace limber
