#pragma once

#include <array>
#include <cstdint>

#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/crossed.h"

namespace limber::cpu {

// A block of rows and a strip of weights for CrossedTile, each copied and scaled to a size of about
// 1. See BalanceOf in routines.h for the weights' scales. A row finds its own, so its sums do not
// depend on the other rows.
template <int64_t kRows>
class BalancedBlock {
 public:
  // For a block of the product's `depth`. The rows follow.
  void Start(const Balance& balance, Range depth) {
    balance_ = &balance;
    depth_ = depth;
    steps_ = CeilDiv(depth.size, CrossedTile::kTerms);
    count_ = 0;
    has_extremes_ = false;
  }

  void AddRows(const LeftRows& tile) {
    const int64_t first = count_;
    count_ += tile.count;
    float greatest[kTileRows];
    for (int64_t r = 0; r < tile.count; ++r) greatest[r] = Copy(tile, r, rows_[first + r]);
    for (int64_t r = 0; r < tile.count; ++r) {
      CrossedTile::Row& row = rows_[first + r];
      const bool is_moderate = kLeastModerate < greatest[r] && greatest[r] < 1 / kLeastModerate;
      extremes_[first + r].count = 0;
      if (is_moderate) {
        Rescale(greatest[r], row);
        continue;
      }
      FillFloats(0, CrossedTile::kTerms * steps_, row.terms);
      row.scale = 0;
      if (IsZero(tile, r)) continue;
      has_extremes_ = true;
      LeftRows& alone = extremes_[first + r];
      alone = {1, {tile.starts[r]}, tile.runs, tile.run_length, tile.run_offsets, {}};
    }
    for (int64_t r = first; r < count_; ++r) rows_[r].excess = ExcessOf(rows_[r]);
  }

  template <typename Weight>
  void SetStrip(const RightPanels<Weight>& right, int64_t first_column) {
    const float* const of_depth = balance_->depth_reciprocals + depth_.begin;
    const int64_t depth = depth_.size;
    const int64_t steps = steps_;
    for (int64_t p = 0; p < right.count; ++p) {
      const int64_t column = first_column + p * kPanelWidth;
      const Vector of_columns = Load(balance_->column_reciprocals + column);
      const Weight* const weights = right.first + p * right.stride;
      CrossedTile::Panel& panel = panels_[p];
      Vector excesses = Zeros();
      for (int64_t step = 0; step < steps; ++step) {
        Vector terms[CrossedTile::kTerms];
        LIMBER_UNROLL for (int i = 0; i < CrossedTile::kTerms; ++i) {
          const int64_t k = step * CrossedTile::kTerms + i;
          terms[i] = k < depth ? Load(weights + k * kPanelWidth) * of_columns * Splat(of_depth[k])
                               : Zeros();
          Store(terms[i], panel.terms[step][i]);
        }
        excesses = MulAdd(terms[0], terms[1], excesses);
      }
      Store(excesses, panel.excesses);
      Store(Load(balance_->column_scales + column), panel.scales);
    }
  }

  // The sums of these rows and the strip. `Plain` is the tile for the weights as they came.
  template <typename Plain>
  void MultiplyRows(Range rows, const typename Plain::Panels& right, const Upcoming& next,
                    const Sums& out) const {
    Multiply<CrossedTile, CrossedTile::kMostRows>({rows_ + rows.begin, rows.size, steps_},
                                                  {panels_, right.count}, next, out);
    for (int64_t r = 0; has_extremes_ && r < rows.size; ++r) {
      if (extremes_[rows.begin + r].count == 0) continue;
      Multiply<Plain, 1>(extremes_[rows.begin + r], right, NothingUpcoming(),
                         {out.first + r * out.row_stride, out.row_stride, /*add=*/true});
    }
  }

 private:
  // With this as its greatest term, a typical row is as large as the weights. One with a few huge
  // terms has them stand out from the weights by as much as the others fall short.
  static constexpr float kGreatestTerm = 4;
  static constexpr float kLeastModerate = 0x1p-80f;

  static constexpr auto kStartsStep = [] {
    std::array<float, kLanes + CrossedTile::kTerms> starts = {};
    for (size_t k = 0; k < starts.size(); k += CrossedTile::kTerms) starts[k] = 1;
    return starts;
  }();

  // Returns the greatest magnitude, or NaN if there is one.
  LIMBER_INLINE float Copy(const LeftRows& tile, int64_t r, CrossedTile::Row& row) const {
    const float* scales = balance_->depth_scales + depth_.begin;
    const int64_t length = tile.run_length;
    float* to = row.terms;
    Vector greatest = Zeros();
    for (int64_t run = 0; run < tile.runs; ++run, scales += length, to += length) {
      const float* const from = tile.starts[r] + tile.run_offsets[run];
      for (int64_t k = 0; k < length; k += kLanes) {
        const Vector terms = LoadFirst(from + k, length - k) * LoadFirst(scales + k, length - k);
        greatest = MaxOfBits(greatest, Abs(terms));
        Store(terms, to + k);
      }
    }
    LIMBER_UNROLL for (int i = 0; i + 1 < CrossedTile::kTerms; ++i) to[i] = 0;
    return MaxOfLanesBits(greatest);
  }

  LIMBER_INLINE void Rescale(float greatest, CrossedTile::Row& row) const {
    const Vector factor = Splat(kGreatestTerm / greatest);
    for (int64_t k = 0, depth = depth_.size; k < depth; k += kLanes)
      Store(Load(row.terms + k) * factor, row.terms + k);
    row.scale = greatest / kGreatestTerm;
  }

  LIMBER_INLINE float ExcessOf(const CrossedTile::Row& row) const {
    const int64_t count = CrossedTile::kTerms * steps_;
    Vector excess = Zeros();
    for (int64_t k = 0; k < count; k += kLanes) {
      const Vector firsts =
          LoadFirst(row.terms + k, count - k) * Load(kStartsStep.data() + k % CrossedTile::kTerms);
      excess = MulAdd(firsts, LoadFirst(row.terms + k + 1, count - k - 1), excess);
    }
    return SumOfLanes(excess);
  }

  static bool IsZero(const LeftRows& tile, int64_t r) {
    Vector greatest = Zeros();
    for (int64_t run = 0; run < tile.runs; ++run) {
      const float* const from = tile.starts[r] + tile.run_offsets[run];
      for (int64_t k = 0; k < tile.run_length; k += kLanes)
        greatest = MaxOfBits(greatest, Abs(LoadFirst(from + k, tile.run_length - k)));
    }
    return MaxOfLanesBits(greatest) == 0;
  }

  CrossedTile::Row rows_[kRows];
  CrossedTile::Panel panels_[kStripPanels];
  // A row that no scale can balance, as one with an infinity, is 0 above and is multiplied where it
  // lies. The others have a count of 0 here.
  LeftRows extremes_[kRows];
  bool has_extremes_;
  const Balance* balance_;
  Range depth_;
  int64_t steps_;
  int64_t count_;
};

}  // namespace limber::cpu
