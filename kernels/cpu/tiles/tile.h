#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cpu/routines.h"
#include "kernels/cpu/tiles/vector.h"

// A tile is the innermost loop of a product: a few rows times packed panels, summed in registers.
// Depths here count steps, each of which is one Word of a row. A tile's type provides
//   kDepthStep, the elements in a step;
//   Right, one column's share of a step, and Panels, which says where those lie;
//   Rows, and Prepare(LeftRows, panels, Rows), which readies rows to meet that many panels;
//   Widest(rows), the most panels that fit in the registers;
//   Accumulate<rows, panels>(Rows, Panels, next, Sums, panel).
// register_tile.h has all that for a tile that needs no more than a multiply-add.
namespace limber::cpu {

inline constexpr int64_t kTileRows = 6;
inline constexpr int kPanelVectors = kPanelWidth / kLanes;

// Prepare takes at most this many steps.
inline constexpr int64_t kBlockDepth = 512;

// Products are made and handed on in strips of this many panels.
inline constexpr int64_t kStripPanels = 4;
inline constexpr int64_t kStripWidth = kStripPanels * kPanelWidth;

// Multiply-adds of one step that a core does in a cycle.
inline constexpr double kProductsPerCycle = 2 * kLanes;

// For a step of one panel.
template <typename Right>
inline constexpr int64_t kStepBytes = kPanelWidth * sizeof(Right);

template <typename Inner>
concept TakesBytes = Inner::kDepthStep == sizeof(Word);

// Up to kTileRows rows of the left operand. Each is `runs` runs of adjacent steps, and run i of
// row r starts at starts[r] + run_offsets[i].
struct LeftRows {
  int64_t count;
  const Word* starts[kTileRows];
  int64_t runs;
  int64_t run_length;
  const int64_t* run_offsets;
  uint8_t zero_points[kTileRows];  // of bytes
};

// Leaves the zero points as they are.
LIMBER_INLINE void SetStridedRows(const Word* first, int64_t stride, int64_t count, int64_t depth,
                                  LeftRows& rows) {
  static constexpr int64_t kNoOffset = 0;
  rows.count = count;
  LIMBER_UNROLL for (int r = 0; r < kTileRows; ++r) rows.starts[r] = first + r * stride;
  rows.runs = 1;
  rows.run_length = depth;
  rows.run_offsets = &kNoOffset;
}

LIMBER_INLINE LeftRows StridedRows(const Word* first, int64_t stride, int64_t count,
                                   int64_t depth) {
  LeftRows rows;
  SetStridedRows(first, stride, count, depth, rows);
  return rows;
}

// Panels of the right operand, each [depth][kPanelWidth].
template <typename Right>
struct RightPanels {
  const Right* first;
  int64_t stride;
  int64_t count;
  // For bytes, with just one of the blocks of a product's depth: each column's sum over them all.
  const int32_t* column_sums = nullptr;
};

// Panels that are needed soon. Each step in depth of each panel prefetches from one of them, and
// then moves on by `step` bytes, so several tiles can share the work at an even pace.
struct Upcoming {
  const void* first;
  int64_t stride;  // in bytes
  int64_t step;

  LIMBER_INLINE Upcoming FromPanel(int64_t panel) const {
    return {static_cast<const char*>(first) + panel * stride, stride, step};
  }

  template <int kPanels>
  LIMBER_INLINE void Advance() {
    LIMBER_UNROLL for (int p = 0; p < kPanels; ++p) Prefetch(FromPanel(p).first);
    first = static_cast<const char*>(first) + step;
  }
};

struct NothingUpcoming {
  NothingUpcoming FromPanel(int64_t /*panel*/) const { return {}; }
  template <int kPanels>
  void Advance() {}
};

struct Sums {
  Word* first;
  int64_t row_stride;
  bool add;  // to what is there
};

// Multiplies by the panels from `panel` on, kPanels at a time and then the rest.
template <typename Inner, int kRows, int kPanels, typename Next>
__attribute__((noinline)) void MultiplyPanels(const typename Inner::Rows& left,
                                              const typename Inner::Panels& right, const Next& next,
                                              const Sums& out, int64_t panel) {
  for (; panel + kPanels <= right.count; panel += kPanels) {
    Inner::template Accumulate<kRows, kPanels>(left, right, next.FromPanel(panel), out, panel);
  }
  if constexpr (kPanels > 1) {
    if (panel < right.count) {
      MultiplyPanels<Inner, kRows, kPanels - 1>(left, right, next, out, panel);
    }
  }
}

// out = left x right, in whole panels. Each sum of floats is made in order of depth.
template <typename Inner, int kRows = kTileRows, typename Next>
LIMBER_INLINE void Multiply(const typename Inner::Rows& left, const typename Inner::Panels& right,
                            const Next& next, const Sums& out) {
  if constexpr (kRows > 1) {
    if (left.count < kRows) return Multiply<Inner, kRows - 1>(left, right, next, out);
  }
  MultiplyPanels<Inner, kRows, Inner::Widest(kRows)>(left, right, next, out, 0);
}

}  // namespace limber::cpu
