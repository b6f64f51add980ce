#pragma once

#include <cstdint>

#include "base/device.h"

namespace limber {

// What float32 factors of matmul, convolution and attention are rounded to on a GPU. Sums stay
// float32, as does everything else.
enum class Precision : uint8_t { kFloat32, kTf32, kFloat16, kBFloat16 };

struct Target {
  Device device = Device::kCpu;
  Precision precision = Precision::kFloat32;
};

}  // namespace limber
