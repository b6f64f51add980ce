#pragma once

#include <cstdint>

#include "base/dtype.h"

namespace limber {

// The bit layout of a floating-point type.
struct FloatFormat {
  // Which bit patterns are not finite numbers.
  enum class Specials : uint8_t {
    kIeee,          // the top exponent holds infinity and NaN
    kAllOnesIsNan,  // no infinity
    kMinusZeroIsNan,
    kNone,
  };

  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;
  bool has_sign = true;  // The one unsigned type, E8M0, also has no zero and no subnormals.

  uint64_t sign_bit() const { return uint64_t{1} << (exponent_bits + mantissa_bits); }
  uint64_t largest_bits() const;
  // What a NaN, and a magnitude past the largest, become. Types without either take the nearest
  // thing that they have: NaN for an overflow, else the largest number.
  uint64_t nan_bits() const;
  uint64_t overflow_bits() const;
};

FloatFormat FormatOf(DType dtype);

double DecodeFloat(DType dtype, uint64_t bits);

// Rounds to nearest, ties to even.
uint64_t EncodeFloat(DType dtype, double value);

double LargestFinite(DType dtype);

}  // namespace limber
