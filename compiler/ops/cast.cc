#include "compiler/ops/cast.h"

#include "base/float_format.h"

namespace limber {

Expr SaturatingCast(DType dtype, Expr x) {
  // A float32 does not hold the ends of int32.
  const bool wide = x.dtype() == DType::kFloat64 || Info(dtype).bits >= 32;
  x = Cast(wide ? DType::kFloat64 : DType::kFloat32, x);
  if (IsFloat(dtype)) return Cast(dtype, Clamp(x, -LargestFinite(dtype), LargestFinite(dtype)));
  return Cast(dtype, Clamp(x, Lowest(dtype).real(), Highest(dtype).real()));
}

Expr CastToPowerOfTwo(Expr x, Rounding rounding, bool saturate) {
  // The result is the exponent field of a float32, after a carry from its mantissa.
  constexpr int kMantissaBits = 23;
  constexpr int kUnit = 1 << kMantissaBits;
  constexpr int kNan = 255;
  const Expr magnitude = Bitcast(DType::kInt32, Abs(Cast(DType::kFloat32, x)));
  // Field 0 stands for half of the least normal float32, so stretch the subnormals above that.
  const Expr bits = Select(magnitude < kUnit, 2 * magnitude - kUnit, magnitude);
  const int carry = rounding == Rounding::kUp     ? kUnit - 1
                    : rounding == Rounding::kDown ? 0
                                                  : kUnit / 2;
  const Expr field = (bits + carry) >> kMantissaBits;
  const Expr bounded = saturate ? Clamp(field, 0, kNan - 1) : Select(bits < 0, kNan, field);
  return Bitcast(DType::kFloat8E8M0, Cast(DType::kUInt8, Select(IsNan(x), kNan, bounded)));
}

}  // namespace limber
