#pragma once

#include <cstdint>

#include "kernels/cpu/recurrent.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/tile.h"

namespace limber::cpu {

// The states of up to kTileRows sequences, times the weights of a recurrent layer.
template <typename Inner>
class StateProduct {
 public:
  using Right = Inner::Right;

  // `depth` is `hidden`, or 0 for states that are known to be 0.
  LIMBER_INLINE void Prepare(const float* states, int64_t count, int64_t hidden, int64_t depth) {
    if constexpr (TakesBytes<Inner>) {
      LeftRows found = StridedRows(bytes_[0], kMostSteps, count, CeilDiv(depth, Inner::kDepthStep));
      for (int64_t r = 0; r < count; ++r) {
        found.zero_points[r] = depth == 0 ? 0 : kZeroPoint;
        scales_[r] = Quantize(states + r * hidden, depth, reinterpret_cast<uint8_t*>(bytes_[r]));
      }
      Inner::Prepare(found, CeilDiv(hidden, kPanelWidth), rows_);
    } else {
      SetStridedRows(states, hidden, count, depth, rows_);
    }
  }

  // By some of the packed panels, into rows of kStripWidth floats.
  LIMBER_INLINE void MultiplyBy(const RecurrentArguments& a, Range panels, float* products) const {
    const int64_t stride = CeilDiv(a.hidden, Inner::kDepthStep) * kPanelWidth;
    const int64_t column = panels.begin * kPanelWidth;
    Multiply<Inner>(rows_,
                    {static_cast<const Right*>(a.weights) + panels.begin * stride, stride,
                     panels.size, TakesBytes<Inner> ? a.weight_sums + column : nullptr},
                    NothingUpcoming(), {products, kStripWidth, false});
    if (a.weight_scales == nullptr) return;
    for (int64_t r = 0; r < rows_.count; ++r, products += kStripWidth) {
      for (int64_t c = 0; c < panels.size * kPanelWidth; c += kLanes)
        Store(RealSums(r, Load(products + c)) * Load(a.weight_scales + column + c), products + c);
    }
  }

 private:
  static constexpr int64_t kMostSteps = TakesBytes<Inner> ? kMostByteUnits / sizeof(Word) : 1;
  static_assert(kMostSteps <= kBlockDepth);
  static constexpr int kZeroPoint = 128;

  LIMBER_INLINE Vector RealSums(int64_t row, Vector sums) const {
    if (!TakesBytes<Inner>) return sums;
    return Map([](Register x) { return hn::ConvertTo(kFloats, BitsAs<int32_t>(x)); }, sums) *
           Splat(scales_[row]);
  }

  // Gives the scale, which is NaN unless every element is finite. Fills whole vectors.
  static float Quantize(const float* state, int64_t count, uint8_t* bytes) {
    Vector greatest = Zeros();
    Vector spoilt = Zeros();
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector x = LoadFirst(state + i, count - i);
      greatest = Max(greatest, Max(x, Zeros() - x));
      spoilt = MulAdd(0, x, spoilt);
    }
    const float scale = std::max(MaxOfLanes(greatest), 1e-30f) / (kZeroPoint - 1);
    const hn::Rebind<uint8_t, decltype(kFloats)> narrow;
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector levels = MulAdd(1 / scale, LoadFirst(state + i, count - i), Splat(kZeroPoint));
      LIMBER_UNROLL for (int part = 0; part < kParts; ++part) {
        hn::StoreU(hn::DemoteTo(narrow, hn::NearestInt(levels.parts[part])), narrow,
                   bytes + i + part * kRegisterLanes);
      }
    }
    return scale + SumOfLanes(spoilt);
  }

  Inner::Rows rows_;
  float scales_[kTileRows];
  Word bytes_[kTileRows][kMostSteps];
};

}  // namespace limber::cpu
