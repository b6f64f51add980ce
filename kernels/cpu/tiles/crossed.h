#pragma once

#include <cstdint>

#include "kernels/cpu/tiles/tile.h"

namespace limber::cpu {

// Winograd's inner product crosses two terms, to trade a multiplication for two additions:
//   x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1,
// where the excess x0 x1 is summed once for a row, and w0 w1 once for a column. Of each triple of
// terms this tile crosses two and takes the third plainly. That keeps two adders and two
// multipliers busy at once, on a processor that has them apart, and passes its peak of
// multiply-adds by a third.
//
// The sums include the excesses. routines/balanced_block.h takes them out, and sees to it that x
// and w are of like size.
struct CrossedTile {
  static constexpr int kTriple = 3;
  static constexpr int kMostRows = 10;

  // Each has room for whole triples and whole vectors.
  struct alignas(abi::kAlignment) Row {
    float terms[kBlockDepth + kPanelWidth];
  };
  struct alignas(abi::kAlignment) Panel {
    float terms[kBlockDepth + kTriple][kPanelWidth];
  };

  struct Rows {
    const Row* first;
    int64_t count;
    int64_t depth;  // Zeros fill the last triple.
  };

  struct Panels {
    const Panel* first;
    int64_t count;
  };

  static constexpr int Widest(int /*rows*/) { return 2; }

  // Never adds to `out`.
  template <int kRows, int kPanels>
  static LIMBER_INLINE void Accumulate(const Rows& left, const Panels& right, Upcoming next,
                                       const Sums& out, int64_t panel) {
    const Row* const rows = left.first;
    const Panel* const panels = right.first + panel;
    next.step *= kTriple;
    Vector sums[kRows][kPanels];
    LIMBER_UNROLL for (auto& row : sums) { LIMBER_UNROLL for (Vector& sum : row) sum = Zeros(); }
#pragma clang loop unroll(disable)
    for (int64_t k = 0, depth = left.depth; k < depth; k += kTriple) {
      Vector w[kPanels][kTriple];
      LIMBER_UNROLL for (int p = 0; p < kPanels; ++p) {
        LIMBER_UNROLL for (int i = 0; i < kTriple; ++i) w[p][i] = Load(panels[p].terms[k + i]);
      }
      LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
        Vector x[kTriple];
        LIMBER_UNROLL for (int i = 0; i < kTriple; ++i) x[i] = Splat(rows[r].terms[k + i]);
        LIMBER_UNROLL for (int p = 0; p < kPanels; ++p) MulAddInPlace(x[2], w[p][2], sums[r][p]);
        LIMBER_UNROLL for (int p = 0; p < kPanels; ++p) {
          MulAddInPlace(x[0] + w[p][1], x[1] + w[p][0], sums[r][p]);
        }
      }
      next.template Advance<kPanels>();
    }

    const int64_t row_stride = out.row_stride;
    float* const first = out.first + panel * kPanelWidth;
    LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
      LIMBER_UNROLL for (int p = 0; p < kPanels; ++p) {
        Store(sums[r][p], first + r * row_stride + p * kPanelWidth);
      }
    }
  }
};

}  // namespace limber::cpu
