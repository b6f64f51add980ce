#include "base/float_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>

namespace limber {

using enum FloatFormat::Specials;

FloatFormat FormatOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat64: return {11, 52, 1023, kIeee};
    case DType::kFloat32: return {8, 23, 127, kIeee};
    case DType::kFloat16: return {5, 10, 15, kIeee};
    case DType::kBFloat16: return {8, 7, 127, kIeee};
    case DType::kFloat8E4M3FN: return {4, 3, 7, kAllOnesIsNan};
    case DType::kFloat8E4M3FNUZ: return {4, 3, 8, kMinusZeroIsNan};
    case DType::kFloat8E5M2: return {5, 2, 15, kIeee};
    case DType::kFloat8E5M2FNUZ: return {5, 2, 16, kMinusZeroIsNan};
    case DType::kFloat4E2M1: return {2, 1, 1, kNone};
    case DType::kFloat8E8M0: return {8, 0, 127, kAllOnesIsNan, /*has_sign=*/false};
    default: std::abort();
  }
}

uint64_t FloatFormat::largest_bits() const {
  if (specials == kIeee) return sign_bit() - (uint64_t{1} << mantissa_bits) - 1;
  return sign_bit() - (specials == kAllOnesIsNan ? 2 : 1);
}

uint64_t FloatFormat::nan_bits() const {
  if (specials == kIeee) return overflow_bits() | (uint64_t{1} << (mantissa_bits - 1));
  return specials == kAllOnesIsNan ? sign_bit() - 1 : sign_bit();
}

uint64_t FloatFormat::overflow_bits() const { return largest_bits() + (specials == kNone ? 0 : 1); }

double DecodeFloat(DType dtype, uint64_t bits) {
  if (dtype == DType::kFloat64) return std::bit_cast<double>(bits);
  if (dtype == DType::kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  const FloatFormat format = FormatOf(dtype);
  if (format.specials == kMinusZeroIsNan && bits == format.sign_bit()) return kNan;
  const double sign = (bits & format.sign_bit()) != 0 ? -1 : 1;
  const uint64_t magnitude = bits & (format.sign_bit() - 1);
  if (magnitude > format.largest_bits()) {
    const bool infinite = format.specials == kIeee && magnitude == format.overflow_bits();
    return std::copysign(infinite ? std::numeric_limits<double>::infinity() : kNan, sign);
  }
  const uint64_t implicit_one = uint64_t{1} << format.mantissa_bits;
  const int exponent = static_cast<int>(magnitude >> format.mantissa_bits);
  const bool subnormal = exponent == 0 && format.has_sign;
  const uint64_t significand = (magnitude & (implicit_one - 1)) | (subnormal ? 0 : implicit_one);
  return sign * std::ldexp(static_cast<double>(significand),
                           exponent + (subnormal ? 1 : 0) - format.bias - format.mantissa_bits);
}

uint64_t EncodeFloat(DType dtype, double value) {
  if (dtype == DType::kFloat64) return std::bit_cast<uint64_t>(value);
  if (dtype == DType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  const FloatFormat format = FormatOf(dtype);
  const uint64_t sign = format.has_sign && std::signbit(value) ? format.sign_bit() : 0;
  if (std::isnan(value)) return sign | format.nan_bits();
  if (std::isinf(value)) return sign | format.overflow_bits();

  const int lowest_field = format.has_sign ? 1 : 0;
  const int lowest_exponent = lowest_field - format.bias;
  const int exponent = value == 0 ? lowest_exponent : std::max(std::ilogb(value), lowest_exponent);
  const auto significand = static_cast<int64_t>(
      std::nearbyint(std::ldexp(std::abs(value), format.mantissa_bits - exponent)));
  // The significand's leading one adds itself to the exponent field, as does a carry from rounding.
  const int64_t field = exponent + format.bias - 1;
  const auto magnitude =
      static_cast<uint64_t>(std::max<int64_t>((field << format.mantissa_bits) + significand, 0));
  if (magnitude > format.largest_bits()) return sign | format.overflow_bits();
  return magnitude == 0 && format.specials == kMinusZeroIsNan ? 0 : sign | magnitude;
}

double LargestFinite(DType dtype) { return DecodeFloat(dtype, FormatOf(dtype).largest_bits()); }

}  // namespace limber
