#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/cpu/routines.h"
#include "kernels/cpu/tiles/vector.h"

// What moves data across lanes. It works on 8 lanes with every instruction set.
namespace limber::cpu {

inline constexpr hn::FixedTag<float, 4> kFourFloats;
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

// Stores the sum of each of 4 vectors.
LIMBER_INLINE void StoreSumsOfLanes(const Vector (&vectors)[4], float* sums) {
  Eight rows[4];
  LIMBER_UNROLL for (int i = 0; i < 4; ++i) {
#ifdef __AVX512F__
    rows[i] = hn::Add(hn::LowerHalf(kEightFloats, vectors[i].parts[0]),
                      hn::UpperHalf(kEightFloats, vectors[i].parts[0]));
#else
    rows[i] = SumOfParts(vectors[i]);
#endif
  }
  const auto fold = [](auto tag, Eight first, Eight second) {
    const auto a = hn::BitCast(tag, first);
    const auto b = hn::BitCast(tag, second);
    return hn::Add(hn::BitCast(kEightFloats, hn::InterleaveLower(tag, a, b)),
                   hn::BitCast(kEightFloats, hn::InterleaveUpper(tag, a, b)));
  };
  const Eight halves = fold(hn::FixedTag<double, 4>(), fold(kEightFloats, rows[0], rows[1]),
                            fold(kEightFloats, rows[2], rows[3]));
  hn::StoreU(hn::Add(hn::LowerHalf(kFourFloats, halves), hn::UpperHalf(kFourFloats, halves)),
             kFourFloats, sums);
}

// Four elements from each of two places, as floats.
template <typename Element>
LIMBER_INLINE Eight LoadHalves(const Element* lower, const Element* upper) {
  const hn::FixedTag<Element, 4> four;
  const auto both =
      hn::Combine(hn::FixedTag<Element, 8>(), hn::LoadU(four, upper), hn::LoadU(four, lower));
  if constexpr (std::is_same_v<Element, float>) {
    return both;
  } else {
    return hn::PromoteTo(kEightFloats, both);
  }
}

// Packs the transpose of [count, depth], times `scale`, into panels. The last row fills what is
// left of its panel.
template <typename Element>
void PackTransposed(const Element* first, int64_t row_stride, int64_t count, int64_t depth,
                    float scale, float* panels) {
  for (int64_t row = 0; row < count || row % kPanelWidth != 0; row += 8) {
    const Element* rows[8];
    LIMBER_UNROLL for (int i = 0; i < 8; ++i) {
      rows[i] = first + std::min(row + i, count - 1) * row_stride;
    }
    float* const to = panels + row / kPanelWidth * depth * kPanelWidth + row % kPanelWidth;
    int64_t k = 0;
    for (; k + 4 <= depth; k += 4) {
      Eight block[4];
      LIMBER_UNROLL for (int i = 0; i < 4; ++i) block[i] = LoadHalves(rows[i] + k, rows[i + 4] + k);
      TransposeHalves(block);
      LIMBER_UNROLL for (int i = 0; i < 4; ++i) {
        hn::StoreU(hn::Mul(block[i], hn::Set(kEightFloats, scale)), kEightFloats,
                   to + (k + i) * kPanelWidth);
      }
    }
    for (; k < depth; ++k) {
      LIMBER_UNROLL for (int i = 0; i < 8; ++i) to[k * kPanelWidth + i] =
          hwy::ConvertScalarTo<float>(rows[i][k]) * scale;
    }
  }
}

}  // namespace limber::cpu
