#pragma once

#include "kernels/cpu/tiles/register_tile.h"

namespace limber::cpu {

// float32 times weights that are float32, or become it as they are loaded.
template <typename Weight>
struct FloatTile : RegisterTile<FloatTile<Weight>, Weight, 1> {
  static LIMBER_INLINE Vector LoadRight(const Weight* from) { return Load(from); }
  static LIMBER_INLINE Vector MultiplyAdd(Vector x, Vector w, Vector sum) {
    return MulAdd(x, w, sum);
  }
};

}  // namespace limber::cpu
