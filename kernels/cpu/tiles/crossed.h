#pragma once

#include <cstdint>

#include "kernels/cpu/tiles/tile.h"

namespace limber::cpu {

// Winograd's inner product trades a multiplication for two additions:
//   x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1,
// where the excess x0 x1 is summed once for a row, and w0 w1 once for a column. A step here takes
// two terms so and a third plainly. That keeps two adders and two multipliers busy at once, on a
// processor that has them apart, and is a third faster than its peak of multiply-adds.
//
// Adding x to w needs them to be of like size. routines/balanced_block.h sees to that.
struct CrossedTile {
  static constexpr int kTerms = 3;  // in a step
  static constexpr int kMostRows = 10;
  static constexpr int64_t kMostSteps = (kBlockDepth + kTerms - 1) / kTerms;

  struct alignas(abi::kAlignment) Row {
    float terms[kBlockDepth + 2 * kPanelWidth];  // with room for whole vectors
    float excess;
    float scale;  // of its sums
  };

  struct alignas(abi::kAlignment) Panel {
    float terms[kMostSteps][kTerms][kPanelWidth];
    float excesses[kPanelWidth];
    float scales[kPanelWidth];
  };

  struct Rows {
    const Row* first;
    int64_t count;
    int64_t steps;
  };

  struct Panels {
    const Panel* first;
    int64_t count;
  };

  static constexpr int Widest(int /*rows*/) { return 2; }

  template <int kRows, int kPanels>
  static LIMBER_INLINE void Accumulate(const Rows& left, const Panels& right, Upcoming next,
                                       const Sums& out, int64_t panel) {
    const Row* const rows = left.first;
    const Panel* const panels = right.first + panel;
    const int64_t steps = left.steps;
    next.step *= kTerms;
    Vector sums[kRows][kPanels];
    LIMBER_UNROLL for (auto& row : sums) { LIMBER_UNROLL for (Vector& sum : row) sum = Zeros(); }
#pragma clang loop unroll(disable)
    for (int64_t k = 0; k < steps; ++k) {
      Vector w[kPanels][kTerms];
      LIMBER_UNROLL for (int p = 0; p < kPanels; ++p) {
        LIMBER_UNROLL for (int i = 0; i < kTerms; ++i) w[p][i] = Load(panels[p].terms[k][i]);
      }
      LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
        Vector x[kTerms];
        LIMBER_UNROLL for (int i = 0; i < kTerms; ++i) x[i] = Splat(rows[r].terms[k * kTerms + i]);
        LIMBER_UNROLL for (int p = 0; p < kPanels; ++p) MulAddInPlace(x[2], w[p][2], sums[r][p]);
        LIMBER_UNROLL for (int p = 0; p < kPanels; ++p) {
          MulAddInPlace(x[0] + w[p][1], x[1] + w[p][0], sums[r][p]);
        }
      }
      next.template Advance<kPanels>();
    }

    const auto [first, row_stride, add] = out;
    LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
      LIMBER_UNROLL for (int p = 0; p < kPanels; ++p) {
        float* const to = first + r * row_stride + (panel + p) * kPanelWidth;
        const Vector sum = sums[r][p] - (Splat(rows[r].excess) + Load(panels[p].excesses));
        Store(MulAdd(rows[r].scale, sum * Load(panels[p].scales), add ? Load(to) : Zeros()), to);
      }
    }
  }
};

}  // namespace limber::cpu
