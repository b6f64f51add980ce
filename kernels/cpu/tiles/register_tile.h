#pragma once

#include <cstdint>

#include "kernels/cpu/tiles/tile.h"

namespace limber::cpu {

// Calls `combine(r, v, left(r), right(v))` for each row and vector. The operand with fewer vectors
// is held in registers while the other goes by.
template <int kRows, int kVectors>
LIMBER_INLINE void ForEachProduct(auto left, auto right, auto combine) {
  if constexpr (kVectors <= kRows) {
    Vector held[kVectors];
    LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) held[v] = right(v);
    LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector x = left(r);
      LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) combine(r, v, x, held[v]);
    }
  } else {
    Vector held[kRows];
    LIMBER_UNROLL for (int r = 0; r < kRows; ++r) held[r] = left(r);
    LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector w = right(v);
      LIMBER_UNROLL for (int r = 0; r < kRows; ++r) combine(r, v, held[r], w);
    }
  }
}

// Vector `v` of a step of several panels.
template <typename Right>
LIMBER_INLINE const Right* VectorOfStep(const Right* step, int64_t panel_stride, int v) {
  return step + v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes;
}

// A tile that reads its rows where they lie, and keeps its sums in registers throughout. `Inner`
// derives from this and provides LoadRight(Right*) and MultiplyAdd(left, right, sum). Its sums are
// floats if a step is one element, and else int32.
template <typename Inner, typename RightType, int kStep>
struct RegisterTile {
  using Right = RightType;
  using Panels = RightPanels<Right>;
  using Rows = LeftRows;
  static constexpr int kDepthStep = kStep;

  static LIMBER_INLINE void Prepare(const LeftRows& found, int64_t /*panels*/, Rows& rows) {
    rows = found;
  }

  // As many panels as leave a register for each operand. Fewer rows need more to hide the latency.
  static constexpr int Widest(int rows) {
    if (kPanelVectors == 1 || rows == 1) return kStripPanels;
    return rows <= (kStep == 1 ? 3 : 2) ? 2 : 1;
  }

  template <int kRows, int kPanels>
  static LIMBER_INLINE void Accumulate(const LeftRows& left, const RightPanels<Right>& right,
                                       auto next, const Sums& out, int64_t panel) {
    constexpr int kVectors = kPanels * kPanelVectors;
    Vector sums[kRows][kVectors];
    LIMBER_UNROLL for (auto& row : sums) { LIMBER_UNROLL for (Vector& sum : row) sum = Zeros(); }
    const int64_t stride = right.stride;
    const Right* weights = right.first + panel * stride;

    for (int64_t run = 0; run < left.runs; ++run) {
      const Word* ends[kRows];
      LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
        ends[r] = left.starts[r] + left.run_offsets[run] + left.run_length;
      }
#pragma clang loop unroll(disable)
      for (int64_t k = -left.run_length; k != 0; ++k) {
        ForEachProduct<kRows, kVectors>(
            [&](int r) { return Splat(ends[r][k]); },
            [&](int v) { return Inner::LoadRight(VectorOfStep(weights, stride, v)); },
            [&](int r, int v, Vector x, Vector w) {
              sums[r][v] = Inner::MultiplyAdd(x, w, sums[r][v]);
            });
        weights += kPanelWidth;
        next.template Advance<kPanels>();
      }
    }

    if constexpr (TakesBytes<RegisterTile>) {
      LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
        if (right.column_sums == nullptr || left.zero_points[r] == 0) continue;
        LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
          const Vector column_sums = LoadBits(right.column_sums + panel * kPanelWidth + v * kLanes);
          sums[r][v] = Plus(sums[r][v], Times(column_sums, -left.zero_points[r]));
        }
      }
    }
    const int64_t row_stride = out.row_stride;
    Word* const first = out.first + panel * kPanelWidth;
    if (out.add) {
      LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
        LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = Plus(sums[r][v], Load(first + r * row_stride + v * kLanes));
        }
      }
    }
    LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
      LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
        Store(sums[r][v], first + r * row_stride + v * kLanes);
      }
    }
  }

 private:
  static LIMBER_INLINE Vector Plus(Vector a, Vector b) {
    return kStep == 1 ? a + b : AddAs<int32_t>(a, b);
  }

  static LIMBER_INLINE Vector Times(Vector integers, int32_t factor) {
    return Map(
        [&](Register x) {
          return FromBits(hn::Mul(BitsAs<int32_t>(x), hn::Set(kIntegers, factor)));
        },
        integers);
  }
};

}  // namespace limber::cpu
