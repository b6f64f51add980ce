#pragma once

#include <cstdint>

#include "kernels/cpu/tiles/register_tile.h"

namespace limber::cpu {

// The int32 sums of the products of adjacent int16.
LIMBER_INLINE Vector DotPairs(Vector a, Vector b) {
  return Map(
      [](Register x, Register y) {
        return FromBits(hn::WidenMulPairwiseAdd(kIntegers, BitsAs<int16_t>(x), BitsAs<int16_t>(y)));
      },
      a, b);
}

// int16 times int16.
struct PairTile : RegisterTile<PairTile, Word, 2> {
  static LIMBER_INLINE Vector LoadRight(const Word* from) { return Load(from); }
  static LIMBER_INLINE Vector MultiplyAdd(Vector x, Vector w, Vector sum) {
    return AddAs<int32_t>(sum, DotPairs(x, w));
  }
};

}  // namespace limber::cpu
