#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/routines/vector.h"

// The innermost loop of every product: a few rows times packed panels, summed in registers.
namespace limber::cpu {

inline constexpr int64_t kTileRows = 6;
inline constexpr int kPanelVectors = kPanelWidth / kLanes;
inline constexpr int64_t kLineBytes = 64;
static_assert(kPanelWidth * sizeof(float) == kLineBytes);

// Products are made and handed on in strips of this many panels.
inline constexpr int64_t kStripPanels = 4;
inline constexpr int64_t kStripWidth = kStripPanels * kPanelWidth;

// Multiply-adds that a core does in a cycle.
inline constexpr double kProductsPerCycle = 2 * kLanes;

// Up to kTileRows rows of the left operand. Each is `runs` runs of adjacent elements, and run i of
// row r starts at starts[r] + run_offsets[i].
struct LeftRows {
  int64_t count;
  const float* starts[kTileRows];
  int64_t runs;
  int64_t run_length;
  const int64_t* run_offsets;
};

LIMBER_INLINE LeftRows StridedRows(const float* first, int64_t stride, int64_t count,
                                   int64_t depth) {
  static constexpr int64_t kNoOffset = 0;
  LeftRows rows;
  rows.count = count;
  LIMBER_UNROLL for (int r = 0; r < kTileRows; ++r) rows.starts[r] = first + r * stride;
  rows.runs = 1;
  rows.run_length = depth;
  rows.run_offsets = &kNoOffset;
  return rows;
}

// Panels of the right operand, each [depth][kPanelWidth].
struct RightPanels {
  const float* first;
  int64_t stride;
  int64_t count;
};

// Panels that are needed soon. Each step in depth of each panel prefetches from one of them, and
// then moves on by `step` bytes, so several tiles can share the work at an even pace.
struct Upcoming {
  const float* first;
  int64_t stride;
  int64_t step;
};

struct NothingUpcoming {};

// Shares the prefetching of the `next` panels, if any, among the tiles that multiply by `right`.
class Prefetcher {
 public:
  Prefetcher(const RightPanels& right, int64_t depth, const float* next, int64_t tiles)
      : idle_{right.first, 0, 0}, upcoming_(idle_), depth_(depth) {
    constexpr int64_t kNearLines = 12;
    if (tiles == 1 && depth >= 8 * kNearLines) {
      // A lone tile waits for memory anyway, which is fastest with the fewest streams.
      upcoming_ = {right.first + kNearLines * kPanelWidth, right.stride, kLineBytes};
    } else if (next != nullptr) {
      upcoming_ = {next, right.stride, CeilDiv(kLineBytes, tiles)};
    }
  }

  Upcoming ForTile(int64_t tile) const {
    // The step was rounded up, so the last tiles may have nothing left.
    const int64_t done = tile * upcoming_.step;
    if (done >= kLineBytes) return idle_;
    return {upcoming_.first + done * depth_ / sizeof(float), upcoming_.stride, upcoming_.step};
  }

 private:
  Upcoming idle_;
  Upcoming upcoming_;
  int64_t depth_;
};

struct Sums {
  float* first;
  int64_t row_stride;
  bool add;  // to what is there
};

// As many panels as leave a register for each operand. Fewer rows need more to hide the latency.
constexpr int WidestTile(int rows) {
  if (kPanelVectors == 1 || rows == 1) return kStripPanels;
  return rows <= 3 ? 2 : 1;
}

template <int kRows, int kPanels, typename Next>
LIMBER_INLINE void MultiplyTile(const LeftRows& left, const RightPanels& right, const Next& next,
                                const Sums& out, int64_t panel) {
  constexpr bool kPrefetch = std::is_same_v<Next, Upcoming>;
  constexpr int kVectors = kPanels * kPanelVectors;
  Vector sums[kRows][kVectors];
  LIMBER_UNROLL for (auto& row : sums) { LIMBER_UNROLL for (Vector& sum : row) sum = Zeros(); }
  const int64_t stride = right.stride;
  const float* weights = right.first + panel * stride;
  [[maybe_unused]] const char* ahead = nullptr;
  if constexpr (kPrefetch) ahead = reinterpret_cast<const char*>(next.first + panel * next.stride);

  for (int64_t run = 0; run < left.runs; ++run) {
    const float* ends[kRows];
    LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
      ends[r] = left.starts[r] + left.run_offsets[run] + left.run_length;
    }
#pragma clang loop unroll(disable)
    for (int64_t k = -left.run_length; k != 0; ++k) {
      const auto weight = [&](int v) {
        return Load(weights + v / kPanelVectors * stride + v % kPanelVectors * kLanes);
      };
      // The operand with fewer vectors is held while the other goes by.
      if constexpr (kVectors <= kRows) {
        Vector held[kVectors];
        LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) held[v] = weight(v);
        LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
          const Vector x = Splat(ends[r][k]);
          LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
            sums[r][v] = MulAdd(x, held[v], sums[r][v]);
          }
        }
      } else {
        Vector held[kRows];
        LIMBER_UNROLL for (int r = 0; r < kRows; ++r) held[r] = Splat(ends[r][k]);
        LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
          const Vector w = weight(v);
          LIMBER_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = MulAdd(held[r], w, sums[r][v]);
        }
      }
      weights += kPanelWidth;
      if constexpr (kPrefetch) {
        LIMBER_UNROLL for (int p = 0; p < kPanels; ++p) {
          Prefetch(ahead + p * next.stride * sizeof(float));
        }
        ahead += next.step;
      }
    }
  }

  const int64_t row_stride = out.row_stride;
  float* const first = out.first + panel * kPanelWidth;
  if (out.add) {
    LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
      LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = sums[r][v] + Load(first + r * row_stride + v * kLanes);
      }
    }
  }
  LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
    LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
      Store(sums[r][v], first + r * row_stride + v * kLanes);
    }
  }
}

// Multiplies by the panels from `panel` on, kPanels at a time and then the rest.
template <int kRows, int kPanels, typename Next>
__attribute__((noinline)) void MultiplyPanels(const LeftRows& left, const RightPanels& right,
                                              const Next& next, const Sums& out, int64_t panel) {
  for (; panel + kPanels <= right.count; panel += kPanels) {
    MultiplyTile<kRows, kPanels>(left, right, next, out, panel);
  }
  if constexpr (kPanels > 1) {
    if (panel < right.count) MultiplyPanels<kRows, kPanels - 1>(left, right, next, out, panel);
  }
}

// out = left x right, in whole panels. Each sum is made in order of depth, whatever the tile.
template <int kRows = kTileRows, typename Next>
LIMBER_INLINE void Multiply(const LeftRows& left, const RightPanels& right, const Next& next,
                            const Sums& out) {
  if constexpr (kRows > 1) {
    if (left.count < kRows) return Multiply<kRows - 1>(left, right, next, out);
  }
  MultiplyPanels<kRows, WidestTile(kRows)>(left, right, next, out, 0);
}

}  // namespace limber::cpu
