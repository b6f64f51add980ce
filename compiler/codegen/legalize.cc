#include "compiler/codegen/legalize.h"

#include <cmath>
#include <limits>

#include "base/float_format.h"
#include "compiler/codegen/inline_math.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

using enum DType;
using enum FloatFormat::Specials;

bool IsNarrowFloat(DType dtype) { return IsFloat(dtype) && dtype != ComputeType(dtype); }

DType UnsignedAsWideAs(DType narrow) {
  return Info(narrow).bits == 16 ? kUInt16 : Info(narrow).bits == 8 ? kUInt8 : kUInt4;
}

// DecodeFloat, as an expression that gives a float32.
Expr Decode(Expr x) {
  if (x.dtype() == kFloat16) return Cast(kFloat32, x);
  const FloatFormat format = FormatOf(x.dtype());
  const FloatFormat wide = FormatOf(kFloat32);
  const Expr bits = Cast(kInt32, Bitcast(UnsignedAsWideAs(x.dtype()), x));
  const int shift = wide.mantissa_bits - format.mantissa_bits;
  if (x.dtype() == kBFloat16) return Bitcast(kFloat32, bits << shift);

  const Expr magnitude = bits & (format.sign_bit() - 1);
  Expr value = Bitcast(kFloat32, magnitude << shift) * std::ldexp(1, wide.bias - format.bias);
  if (!format.has_sign) value = Max(value, DecodeFloat(x.dtype(), 0));
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  value = Select(magnitude > format.largest_bits(), kNan, value);
  if (format.specials == kIeee) {
    value = Select(Eq(magnitude, format.overflow_bits()), std::numeric_limits<double>::infinity(),
                   value);
  }
  if (format.specials == kMinusZeroIsNan) value = Select(Eq(bits, format.sign_bit()), kNan, value);
  return Select(Eq(bits, magnitude), value, -value);
}

// EncodeFloat, as an expression of a float32 or float64.
Expr Encode(DType dtype, Expr x) {
  if (dtype == kFloat16 && x.dtype() == kFloat32) return Cast(dtype, x);
  const FloatFormat format = FormatOf(dtype);
  if (!format.has_sign) x = Cast(kFloat64, x);  // Its least number is a float32 subnormal.
  const FloatFormat wide = FormatOf(x.dtype());
  const DType integer = x.dtype() == kFloat32 ? kInt32 : kInt64;
  const int shift = wide.mantissa_bits - format.mantissa_bits;

  const Expr exact = Bitcast(integer, Abs(x));
  const Expr odd = format.mantissa_bits == 0 ? Expr(1) : (exact >> shift) & 1;
  Expr magnitude = ((exact + ((int64_t{1} << (shift - 1)) - 1) + odd) >> shift) -
                   ((wide.bias - format.bias) << format.mantissa_bits);
  if (!format.has_sign) {
    magnitude = Max(magnitude, 0);
  } else if (format.bias != wide.bias) {
    // Adding a number whose last place is the least subnormal rounds to one.
    const Expr shifter = Cast(x.dtype(), DecodeFloat(dtype, 1) * std::ldexp(1, wide.mantissa_bits));
    const Expr subnormal = Bitcast(integer, Abs(x) + shifter) - Bitcast(integer, shifter);
    magnitude = Select(Abs(x) < std::ldexp(1, 1 - format.bias), subnormal, magnitude);
  }
  magnitude = Select(IsNan(x), format.nan_bits(), Min(magnitude, format.overflow_bits()));

  Expr negative = Bitcast(integer, x) < 0;
  if (format.specials == kMinusZeroIsNan) negative = negative && Ne(magnitude, 0);
  const Expr bits =
      format.has_sign ? Select(negative, magnitude | format.sign_bit(), magnitude) : magnitude;
  return Bitcast(dtype, Cast(UnsignedAsWideAs(dtype), bits));
}

Expr LegalizeCast(DType to, Expr x) {
  if (IsNarrowFloat(x.dtype())) x = Decode(x);
  if (!IsNarrowFloat(to)) return Cast(to, x);
  return Encode(to, IsFloat(x.dtype()) ? x : Cast(kFloat32, x));
}

Expr LegalizeMath(Expr call) {
  if (call.dtype() == kFloat64) return call;
  if (const std::optional<Expr> inlined = InlineMath(call.function(), call.operands()))
    return *inlined;
  std::vector<Expr> operands;
  for (Expr operand : call.operands()) operands.push_back(Cast(kFloat64, operand));
  return Cast(kFloat32, Apply(call.function(), operands));
}

}  // namespace

Expr Legalize(Expr expr) {
  return Rewrite(expr, [](Expr part) {
    if (part.op() == Op::kCast) return LegalizeCast(part.dtype(), part.operand(0));
    return part.op() == Op::kMath ? LegalizeMath(part) : part;
  });
}

}  // namespace limber
