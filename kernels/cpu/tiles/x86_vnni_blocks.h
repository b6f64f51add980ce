#pragma once

#include <cstdint>

#include "kernels/cpu/tiles/blocks.h"
#include "kernels/cpu/tiles/x86_vnni.h"

namespace limber::cpu {

struct VnniNibbleSteps {
  using Left = int8_t;
  // Here the weights are the unsigned factor.
  static LIMBER_INLINE Vector MultiplyAdd(Vector x, Vector w, Vector sum) {
    return VnniByteTile::MultiplyAdd(w, x, sum);
  }
  static LIMBER_INLINE Vector Widened(Vector sum) { return sum; }
};

}  // namespace limber::cpu
