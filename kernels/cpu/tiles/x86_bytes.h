#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/tiles/pairs.h"
#include "kernels/cpu/tiles/x86_byte_rows.h"

namespace limber::cpu {

// uint8 times int8 without VNNI, exactly.
//
// `vpmaddubsw` gives 16-bit sums of two products, and widening those takes a second multiplication.
// But the activations of real networks lie close to their zero point. So ByteRows bounds the sums
// from the rows alone, and they stay in 16 bits for several steps: nothing saturates, and most of
// the second multiplications go.
class ByteTile {
 public:
  using Right = Word;
  using Panels = RightPanels<Right>;
  using Rows = ByteRows;
  static constexpr int kDepthStep = 4;

  static LIMBER_INLINE void Prepare(const LeftRows& found, int64_t panels, Rows& rows) {
    rows.Prepare(found, panels);
  }
  static constexpr int Widest(int rows) { return PairTile::Widest(rows); }

  template <int kRows, int kPanels>
  static LIMBER_INLINE void Accumulate(const Rows& left, const RightPanels<Right>& right, auto next,
                                       const Sums& out, int64_t panel) {
    if (left.form == Rows::Form::kWide) {
      const auto half = [&](const Word* first) {
        return StridedRows(first, Rows::kStride, kRows, left.steps);
      };
      HalfTile<0>::Accumulate<kRows, kPanels>(half(left.levels[0]), right, next, out, panel);
      return HalfTile<1>::Accumulate<kRows, kPanels>(half(left.odd_levels[0]), right,
                                                     NothingUpcoming(),
                                                     {out.first, out.row_stride, true}, panel);
    }
    if (left.form == Rows::Form::kSigned) {
      SumSpans<kRows, kPanels, true>(left, right, next, out, panel);
    } else {
      SumSpans<kRows, kPanels, false>(left, right, next, out, panel);
    }
    // Once for all the panels.
    if (panel + kPanels == right.count && left.outlier_count > 0) AddOutliers(left, right, out);
  }

 private:
  // int16 times the even or the odd weights.
  template <int kParity>
  struct HalfTile : RegisterTile<HalfTile<kParity>, Word, 2> {
    static LIMBER_INLINE Vector LoadRight(const Word* from) {
      return Map(
          [](Register w) {
            return FromBits(hn::ShiftRight<8>(hn::ShiftLeft<8 - 8 * kParity>(BitsAs<int16_t>(w))));
          },
          Load(from));
    }
    static LIMBER_INLINE Vector MultiplyAdd(Vector x, Vector w, Vector sum) {
      return PairTile::MultiplyAdd(x, w, sum);
    }
  };

  static LIMBER_INLINE Vector Plus128(Vector bytes) {
    return Map([](Register a, Register b) { return hn::Xor(a, b); }, bytes,
               SplatBits(static_cast<int32_t>(0x80808080)));
  }

  // Adds `factor` times the 16-bit sums to the 32-bit ones.
  static LIMBER_INLINE void Settle(Vector partial, int16_t factor, Word* sums) {
    const Vector factors =
        SplatBits(static_cast<int32_t>(static_cast<uint16_t>(factor) * 0x10001U));
    Store(PairTile::MultiplyAdd(partial, factors, Load(sums)), sums);
  }

  template <int kRows, int kPanels, bool kSigned>
  static LIMBER_INLINE void SumSpans(const Rows& left, const RightPanels<Right>& right, auto next,
                                     const Sums& out, int64_t panel) {
    constexpr int kVectors = kPanels * kPanelVectors;
    const int64_t row_stride = out.row_stride;
    Word* const first = out.first + panel * kPanelWidth;
    const auto for_each_sum = [&](auto visit) __attribute__((always_inline)) {
      LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
        LIMBER_UNROLL for (int v = 0; v < kVectors; ++v)
            visit(r, v, first + r * row_stride + v * kLanes);
      }
    };
    if (!out.add) {
      for_each_sum([&](int r, int, Word* sums) { Store(SplatBits(left.offsets[r]), sums); });
    } else if (kSigned) {
      for_each_sum([&](int r, int, Word* sums) {
        Store(AddAs<int32_t>(Load(sums), SplatBits(left.offsets[r])), sums);
      });
    }

    const int64_t stride = right.stride;
    const int64_t span = left.span;
    const Word* weights = right.first + panel * stride;
    const Word* levels = left.levels[0];
    for (int64_t left_over = left.steps; left_over > 0; left_over -= span) {
      Vector partial[kRows][kVectors];
      const auto step = [&](bool is_first) __attribute__((always_inline)) {
        ForEachProduct<kRows, kVectors>(
            [&](int r) { return Splat(levels[r * Rows::kStride]); },
            [&](int v) {
              const Vector w = Load(VectorOfStep(weights, stride, v));
              return kSigned ? Plus128(w) : w;
            },
            [&](int r, int v, Vector x, Vector w) {
              const Vector pairs = kSigned ? DotBytePairs(w, x) : DotBytePairs(x, w);
              partial[r][v] = is_first ? pairs : AddAs<int16_t>(partial[r][v], pairs);
            });
        ++levels;
        weights += kPanelWidth;
        next.template Advance<kPanels>();
      };
      step(true);
#pragma clang loop unroll(disable)
      for (int64_t rest = std::min(span, left_over) - 1; rest != 0; --rest) step(false);
      for_each_sum([&](int r, int v, Word* sums) { Settle(partial[r][v], 1, sums); });
    }
  }

  __attribute__((noinline)) static void AddOutliers(const Rows& left,
                                                    const RightPanels<Right>& shared_right,
                                                    const Sums& out) {
    const RightPanels<Right> right = shared_right;
    for (int64_t i = 0; i < left.outlier_count; ++i) {
      const Rows::Outlier outlier = left.outliers[i];
      const Word* weights = right.first + outlier.step * kPanelWidth;
      Word* sums = out.first + outlier.row * out.row_stride;
#pragma clang loop unroll(disable)
      for (int64_t p = 0; p < right.count; ++p, weights += right.stride, sums += kPanelWidth) {
        LIMBER_UNROLL for (int64_t c = 0; c < kPanelWidth; c += kLanes) {
          Settle(DotBytePairs(Splat(outlier.magnitudes), Load(weights + c)), outlier.sign,
                 sums + c);
        }
      }
    }
  }
};

}  // namespace limber::cpu
