#include "compiler/codegen/float_parts.h"

#include <cmath>
#include <numbers>

#include "base/float_format.h"

namespace limber::math {
namespace {

DType FloatLike(Expr x) { return ByteSize(x.dtype()) == 8 ? DType::kFloat64 : DType::kFloat32; }

}  // namespace

Expr Bits(Expr x) { return Bitcast(IsWide(x) ? DType::kInt64 : DType::kInt32, x); }
Expr FromBits(Expr bits) { return Bitcast(FloatLike(bits), bits); }

Expr PowerOfTwo(Expr exponent) {
  const FloatFormat format = FormatOf(FloatLike(exponent));
  return FromBits((exponent + format.bias) << format.mantissa_bits);
}

Expr WithSignOf(Expr x, Expr magnitude) {
  return FromBits(Bits(magnitude) | (Bits(x) & Lowest(Bits(x).dtype())));
}

Expr Shifter(Expr x) { return Cast(x.dtype(), ByType(x, 0x1.8p23, 0x1.8p52)); }

Expr Polynomial(Expr x, absl::Span<const double> coefficients) {
  if (coefficients.size() == 1) return coefficients[0];
  return MultiplyAdd(Polynomial(x, coefficients.subspan(1)), x, coefficients[0]);
}

std::vector<double> InverseFactorials(int first, int last, int step) {
  std::vector<double> inverses;
  long double factorial = 1;
  for (int n = 0; n <= last; factorial *= ++n) {
    if (n >= first && (n - first) % step == 0)
      inverses.push_back(static_cast<double>(1 / factorial));
  }
  return inverses;
}

std::vector<double> Reciprocals(int first, int last, int step) {
  std::vector<double> reciprocals;
  for (int n = first; n <= last; n += step) reciprocals.push_back(1.0 / n);
  return reciprocals;
}

Expr TimesPowerOfTwo(Expr x, Expr exponent) {
  const Expr half = exponent >> 1;
  return x * PowerOfTwo(half) * PowerOfTwo(exponent - half);
}

SplitNumber SplitNearOne(Expr x) {
  const FloatFormat format = FormatOf(x.dtype());
  const int digits = format.mantissa_bits;
  const Expr subnormal = x < std::ldexp(1, 1 - format.bias);
  const Expr bits = Bits(Select(subnormal, x * std::ldexp(1, digits), x));
  const Expr exponent = (bits - Bits(Cast(x.dtype(), 1 / std::numbers::sqrt2))) >> digits;
  return {Cast(x.dtype(), Select(subnormal, exponent - digits, exponent)),
          FromBits(bits - (exponent << digits))};
}

}  // namespace limber::math
