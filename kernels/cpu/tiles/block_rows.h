#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/cpu/block_matmul.h"
#include "kernels/cpu/tiles/tile.h"

namespace limber::cpu {

// One block of each row of a tile. Integers stand for level * scale.
template <typename Left>
struct RowBlocks {
  static constexpr int64_t kSteps = kBlockLength * sizeof(Left) / sizeof(Word);

  // From the first `count` elements, times their `factors` if there are any. Then come zeros.
  LIMBER_INLINE void Set(int64_t row, const float* from, const float* factors, int64_t count) {
    Vector x[kVectors];
    LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) x[v] =
        LoadFirst(from + v * kLanes, count - v * kLanes);
    if (factors != nullptr) {
      LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) x[v] =
          x[v] * LoadFirst(factors + v * kLanes, count - v * kLanes);
    }
    if constexpr (std::is_integral_v<Left>) {
      Round(row, x);
    } else {
      LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) Store(x[v], steps[row] + v * kLanes);
    }
  }

  Word steps[kTileRows][kSteps];
  float scales[kTileRows];
  float totals[kTileRows];  // of the levels

 private:
  static constexpr int kVectors = kBlockLength / kLanes;

  LIMBER_INLINE void Round(int64_t row, const Vector (&x)[kVectors]) {
    constexpr float kTop = std::numeric_limits<Left>::max();
    // Compared as integers, NaN is the greatest, and so spoils the scale.
    auto greatest = BitsAs<int32_t>(hn::Set(kFloats, kTop * std::numeric_limits<float>::min()));
    LIMBER_UNROLL for (const Vector& vector : x) {
      LIMBER_UNROLL for (Register part : vector.parts) greatest =
          hn::Max(greatest, BitsAs<int32_t>(hn::Abs(part)));
    }
    const Register most = FromBits(hn::MaxOfLanes(kIntegers, greatest));
    const Register factor = hn::Div(hn::Set(kFloats, kTop), most);
    scales[row] = hn::GetLane(most) * (1 / kTop);

    const hn::ScalableTag<int16_t> pairs;
    constexpr int kRegisters = kVectors * kParts;
    const auto levels = [&](int i) {
      return hn::NearestInt(hn::Mul(x[i / kParts].parts[i % kParts], factor));
    };
    auto total = hn::Zero(kIntegers);
    LIMBER_UNROLL for (int i = 0; i < kRegisters; i += 2) {
      total = hn::Add(total, hn::Add(levels(i), levels(i + 1)));
      const auto narrow = hn::OrderedDemote2To(pairs, levels(i), levels(i + 1));
      const hn::Rebind<Left, decltype(pairs)> lefts;
      Left* const to = reinterpret_cast<Left*>(steps[row]) + i * kRegisterLanes;
      if constexpr (sizeof(Left) == 1) {
        hn::StoreU(hn::DemoteTo(lefts, narrow), lefts, to);
      } else {
        hn::StoreU(narrow, lefts, to);
      }
    }
    totals[row] = static_cast<float>(hn::ReduceSum(kIntegers, total));
  }
};

}  // namespace limber::cpu
