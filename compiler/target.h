#pragma once

#include <cstdint>
#include <string_view>

#include "base/device.h"

namespace limber {

// What float32 factors of matmul, convolution and attention may be rounded to. Everything else
// keeps its type.
enum class Precision : uint8_t { kFloat32, kTf32, kFloat16, kBFloat16, kInt8, kInt4 };

inline constexpr std::string_view kPrecisionNames[] = {"fp32", "tf32", "fp16",
                                                       "bf16", "int8", "int4"};

constexpr bool IsInteger(Precision precision) { return precision >= Precision::kInt8; }

struct Target {
  Device device = Device::kCpu;
  Precision precision = Precision::kFloat32;
};

}  // namespace limber
