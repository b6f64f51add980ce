#pragma once

#include <cstddef>

#include "base/dtype.h"

// Files and NumPy hold the types that do not fill a byte in other ways than base/dtype.h does.
namespace limber {

constexpr bool IsNarrow(DType dtype) { return Info(dtype).bits < 8; }

// The element's own bits, with zeros above them, as ml_dtypes holds it.
constexpr std::byte LowBits(DType dtype, std::byte element) {
  return element & static_cast<std::byte>((1 << Info(dtype).bits) - 1);
}

// The element in the low bits of `field`, as Limber holds it.
constexpr std::byte FromLowBits(DType dtype, std::byte field) {
  const int sign_bit = IsSigned(dtype) ? 1 << (Info(dtype).bits - 1) : 0;
  return static_cast<std::byte>((std::to_integer<int>(LowBits(dtype, field)) ^ sign_bit) -
                                sign_bit);
}

}  // namespace limber
