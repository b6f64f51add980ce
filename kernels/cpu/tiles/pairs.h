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

// The int16 sums of the products of adjacent bytes, which saturate.
LIMBER_INLINE Vector DotBytePairs(Vector unsigned_bytes, Vector signed_bytes) {
  return Map(
      [](Register a, Register b) {
        return FromBits(hn::SatWidenMulPairwiseAdd(hn::ScalableTag<int16_t>(), BitsAs<uint8_t>(a),
                                                   BitsAs<int8_t>(b)));
      },
      unsigned_bytes, signed_bytes);
}

// int16 times int16.
struct PairTile : RegisterTile<PairTile, Word, 2> {
  static LIMBER_INLINE Vector LoadRight(const Word* from) { return Load(from); }
  static LIMBER_INLINE Vector MultiplyAdd(Vector x, Vector w, Vector sum) {
    return AddAs<int32_t>(sum, DotPairs(x, w));
  }
};

}  // namespace limber::cpu
