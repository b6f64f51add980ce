#pragma once

#include <array>
#include <cstdint>

#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/prefetcher.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/crossed.h"

namespace limber::cpu {

// Multiplies up to kRows rows by strips of weights with CrossedTile, for which it copies both and
// scales them to a size of about 1. See BalanceOf in routines.h for the weights' scales.
//
// The error of a crossed sum follows the row's greatest term, whatever weight that has. So a row in
// which a few terms stand out, such as a one-hot row, is multiplied plainly. Each row decides that
// and finds its scale by itself, so its sums do not depend on the others.
template <int64_t kRows>
class BalancedBlock {
 public:
  // For a block of the product's `depth`. The rows follow.
  void Start(const Balance& balance, Range depth) {
    balance_ = &balance;
    depth_ = depth;
    crossed_rows_ = 0;
    plain_rows_ = 0;
  }

  void AddRows(const LeftRows& tile) {
    for (int64_t r = 0; r < tile.count; ++r) {
      Place& place = places_[crossed_rows_ + plain_rows_];
      Row& row = rows_[crossed_rows_];
      const float greatest = CopyScaled(tile, r, row);
      if (Normalize(greatest, row)) {
        place = {crossed_rows_++, greatest / kGreatestTerm, ExcessOf(row)};
      } else {
        place.slot = kRows - ++plain_rows_;
        Copy(tile, r, rows_[place.slot]);
      }
    }
  }

  // `Plain` is the tile for the weights as they are. The `next` ones, if any, come from memory.
  template <typename Plain, typename Weight>
  void MultiplyBy(const RightPanels<Weight>& right, int64_t first_column, const Weight* next) {
    panel_count_ = right.count;
    column_scales_ = balance_->column_scales + first_column;
    const int64_t crossed_tiles = CeilDiv(crossed_rows_, CrossedTile::kMostRows);
    const int64_t plain_tiles = CeilDiv(plain_rows_, kTileRows);
    const Prefetcher prefetcher(right, depth_.size, next, crossed_tiles + plain_tiles);
    if (crossed_tiles > 0) SetPanels(right, balance_->column_reciprocals + first_column);
    for (int64_t t = 0; t < crossed_tiles; ++t) {
      const auto [slot, count] = Split(crossed_rows_, crossed_tiles)[t];
      Multiply<CrossedTile, CrossedTile::kMostRows>({rows_ + slot, count, depth_.size},
                                                    {panels_, right.count}, prefetcher.ForTile(t),
                                                    {sums_[slot], kStripWidth, false});
    }
    for (int64_t t = 0; t < plain_tiles; ++t) {
      const Range rows = Split(plain_rows_, plain_tiles)[t];
      const int64_t slot = kRows - plain_rows_ + rows.begin;
      Multiply<Plain>(
          StridedRows(rows_[slot].terms, sizeof(Row) / sizeof(float), rows.size, depth_.size),
          right, prefetcher.ForTile(crossed_tiles + t), {sums_[slot], kStripWidth, false});
    }
  }

  // Gives the sums of some rows and the last strip.
  LIMBER_INLINE void HandOver(Range rows, const Sums& out) const {
    for (int64_t c = 0; c < panel_count_ * kPanelWidth; c += kLanes) {
      const Vector excesses = Load(column_excesses_ + c);
      const Vector scales = Load(column_scales_ + c);
      float* to = out.first + c;
      for (int64_t r = rows.begin; r < rows.end(); ++r, to += out.row_stride) {
        const auto [slot, scale, excess] = places_[r];
        Vector sum = Load(sums_[slot] + c);
        if (slot < crossed_rows_) sum = (sum - (excesses + Splat(excess))) * scales * Splat(scale);
        Store(out.add ? sum + Load(to) : sum, to);
      }
    }
  }

 private:
  using Row = CrossedTile::Row;
  static constexpr int kTriple = CrossedTile::kTriple;

  // With this as its greatest term, a normally distributed row is about as large as the weights.
  static constexpr float kGreatestTerm = 4;

  // In a crossed row, one term in kTermsPerWeighty, and kLeastWeighty in all, are this large.
  static constexpr float kWeightyTerm = kGreatestTerm / 256;
  static constexpr int64_t kTermsPerWeighty = 8;
  static constexpr int64_t kLeastWeighty = 24;

  // A row whose greatest term is further from 1 than this could lose bits as it is scaled.
  static constexpr float kMostScale = 0x1p80f;

  // 1 at the first term of each triple, and else 0.
  static constexpr auto kStartsTriple = [] {
    std::array<float, kLanes + kTriple> starts = {};
    for (size_t k = 0; k < starts.size(); k += kTriple) starts[k] = 1;
    return starts;
  }();

  // Crossed rows take the slots from the first up, and plain ones from the last down.
  struct Place {
    int64_t slot;
    float scale;
    float excess;
  };

  LIMBER_INLINE static void Copy(const LeftRows& tile, int64_t r, Row& row) {
    for (int64_t run = 0; run < tile.runs; ++run) {
      CopyFloats(tile.starts[r] + tile.run_offsets[run], tile.run_length,
                 row.terms + run * tile.run_length);
    }
  }

  // Times the scales of the depth, and with zeros after it. Returns the greatest magnitude, or NaN.
  LIMBER_INLINE float CopyScaled(const LeftRows& tile, int64_t r, Row& row) const {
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
    Store(Zeros(), to);
    return MaxOfLanesBits(greatest);
  }

  // Scales the row to kGreatestTerm, and says whether it may be crossed.
  LIMBER_INLINE bool Normalize(float greatest, Row& row) const {
    if (!(1 / kMostScale < greatest && greatest < kMostScale)) return false;
    const Vector factor = Splat(kGreatestTerm / greatest);
    const int64_t depth = depth_.size;
    int64_t weighty = 0;
    for (int64_t k = 0; k < depth; k += kLanes) {
      const Vector terms = Load(row.terms + k) * factor;
      weighty += CountGreater(Abs(terms), Splat(kWeightyTerm));
      Store(terms, row.terms + k);
    }
    return weighty * kTermsPerWeighty >= depth && weighty >= kLeastWeighty;
  }

  LIMBER_INLINE float ExcessOf(const Row& row) const {
    Vector excess = Zeros();
    for (int64_t k = 0, depth = depth_.size; k < depth; k += kLanes) {
      const Vector firsts = Load(row.terms + k) * Load(kStartsTriple.data() + k % kTriple);
      excess = MulAdd(firsts, Load(row.terms + k + 1), excess);
    }
    return SumOfLanes(excess);
  }

  template <typename Weight>
  void SetPanels(const RightPanels<Weight>& right, const float* column_reciprocals) {
    const float* const of_depth = balance_->depth_reciprocals + depth_.begin;
    const int64_t depth = depth_.size;
    for (int64_t p = 0; p < right.count; ++p) {
      const Vector of_columns = Load(column_reciprocals + p * kPanelWidth);
      const Weight* const weights = right.first + p * right.stride;
      Vector excesses = Zeros();
      for (int64_t first = 0; first < depth; first += kTriple) {
        Vector terms[kTriple];
        LIMBER_UNROLL for (int i = 0; i < kTriple; ++i) {
          const int64_t k = first + i;
          terms[i] = k < depth ? Load(weights + k * kPanelWidth) * of_columns * Splat(of_depth[k])
                               : Zeros();
          Store(terms[i], panels_[p].terms[k]);
        }
        excesses = MulAdd(terms[0], terms[1], excesses);
      }
      Store(excesses, column_excesses_ + p * kPanelWidth);
    }
  }

  Row rows_[kRows];
  CrossedTile::Panel panels_[kStripPanels];
  float sums_[kRows][kStripWidth];  // by slot
  float column_excesses_[kStripWidth];
  Place places_[kRows];  // in the order in which the rows came
  const Balance* balance_;
  const float* column_scales_;
  Range depth_;
  int64_t panel_count_;
  int64_t crossed_rows_;
  int64_t plain_rows_;
};

}  // namespace limber::cpu
