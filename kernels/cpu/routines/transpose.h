#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/routines.h"
#include "kernels/cpu/tiles/vector.h"

// What moves data across lanes. It works on 8 lanes with every instruction set.
namespace limber::cpu {

inline constexpr hn::FixedTag<float, 8> kEightFloats;
using Eight = hn::Vec<hn::FixedTag<float, 8>>;

// Transposes the 4 x 4 matrix in the registers' lower halves, and the one in their upper halves.
LIMBER_INLINE void TransposeHalves(Eight (&rows)[4]) {
  const hn::FixedTag<double, 4> pairs;
  LIMBER_UNROLL for (int i = 0; i < 4; i += 2) {
    const Eight lower = hn::InterleaveLower(kEightFloats, rows[i], rows[i + 1]);
    rows[i + 1] = hn::InterleaveUpper(kEightFloats, rows[i], rows[i + 1]);
    rows[i] = lower;
  }
  const auto a = hn::BitCast(pairs, rows[0]);
  const auto b = hn::BitCast(pairs, rows[1]);
  const auto c = hn::BitCast(pairs, rows[2]);
  const auto d = hn::BitCast(pairs, rows[3]);
  rows[0] = hn::BitCast(kEightFloats, hn::InterleaveLower(pairs, a, c));
  rows[1] = hn::BitCast(kEightFloats, hn::InterleaveUpper(pairs, a, c));
  rows[2] = hn::BitCast(kEightFloats, hn::InterleaveLower(pairs, b, d));
  rows[3] = hn::BitCast(kEightFloats, hn::InterleaveUpper(pairs, b, d));
}

// Stores the sum of each of 8 vectors.
LIMBER_INLINE void StoreSumsOfLanes(const Vector (&vectors)[8], float* sums) {
  Eight rows[4];
  LIMBER_UNROLL for (int i = 0; i < 4; ++i) {
    const auto narrow = [](Vector v) -> Eight {
#ifdef __AVX512F__
      return hn::Add(hn::LowerHalf(kEightFloats, v.parts[0]),
                     hn::UpperHalf(kEightFloats, v.parts[0]));
#else
      return SumOfParts(v);
#endif
    };
    const Eight low = narrow(vectors[i]);
    const Eight high = narrow(vectors[i + 4]);
    rows[i] = hn::Add(hn::ConcatLowerLower(kEightFloats, high, low),
                      hn::ConcatUpperUpper(kEightFloats, high, low));
  }
  TransposeHalves(rows);
  hn::StoreU(hn::Add(hn::Add(rows[0], rows[1]), hn::Add(rows[2], rows[3])), kEightFloats, sums);
}

// Packs the transpose of [count, depth], times `scale`, into panels. The last row fills what is
// left of its panel.
inline void PackTransposed(const float* first, int64_t row_stride, int64_t count, int64_t depth,
                           float scale, float* panels) {
  const hn::FixedTag<float, 4> half;
  for (int64_t row = 0; row < count || row % kPanelWidth != 0; row += 8) {
    const float* rows[8];
    LIMBER_UNROLL for (int i = 0; i < 8; ++i) {
      rows[i] = first + std::min(row + i, count - 1) * row_stride;
    }
    float* const to = panels + row / kPanelWidth * depth * kPanelWidth + row % kPanelWidth;
    int64_t k = 0;
    for (; k + 4 <= depth; k += 4) {
      Eight block[4];
      LIMBER_UNROLL for (int i = 0; i < 4; ++i) {
        block[i] = hn::Combine(kEightFloats, hn::LoadU(half, rows[i + 4] + k),
                               hn::LoadU(half, rows[i] + k));
      }
      TransposeHalves(block);
      LIMBER_UNROLL for (int i = 0; i < 4; ++i) {
        hn::StoreU(hn::Mul(block[i], hn::Set(kEightFloats, scale)), kEightFloats,
                   to + (k + i) * kPanelWidth);
      }
    }
    for (; k < depth; ++k) {
      LIMBER_UNROLL for (int i = 0; i < 8; ++i) to[k * kPanelWidth + i] = rows[i][k] * scale;
    }
  }
}

}  // namespace limber::cpu
