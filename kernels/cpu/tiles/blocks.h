#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cpu/block_matmul.h"
#include "kernels/cpu/tiles/block_rows.h"
#include "kernels/cpu/tiles/floats.h"
#include "kernels/cpu/tiles/pairs.h"

// The tiles for weights in blocks. Each block is summed in registers, and then scaled and added to
// floats in memory. A `Steps` type says how: it provides Left, the rows' type; MultiplyAdd(left,
// values, sum); and Widened(sum), which is an int32 if Left is an integer.
namespace limber::cpu {

struct FloatSteps : FloatTile<float> {
  using Left = float;
};

template <typename Pairs>
struct PairSteps : Pairs {
  using Left = int16_t;
  static LIMBER_INLINE Vector Widened(Vector sum) { return sum; }
};

// A block's sums stay within 16 bits, since 16 * 15 * 127 does.
struct NibbleSteps {
  using Left = int8_t;
  static LIMBER_INLINE Vector MultiplyAdd(Vector x, Vector w, Vector sum) {
    return AddAs<int16_t>(sum, DotBytePairs(w, x));
  }
  static LIMBER_INLINE Vector Widened(Vector sum) { return DotPairs(sum, SplatBits(0x10001)); }
};

// Panels of one product, from the `first` on.
struct BlockPanels {
  const BlockProductOf<Plain>& product;
  int64_t blocks;  // in a column
  int64_t first;
  int64_t count;
};

// Where the values and scales lie that are needed soon. Each block of each panel prefetches its
// share of a block of those, so several tiles can do that at an even pace.
struct UpcomingBlocks {
  Upcoming values;
  Upcoming scales;
  Upcoming zero_points;

  LIMBER_INLINE UpcomingBlocks FromPanel(int64_t panel) const {
    return {values.FromPanel(panel), scales.FromPanel(panel), zero_points.FromPanel(panel)};
  }
};

template <typename Steps, int kBits>
class BlockTile {
 public:
  using Left = Steps::Left;
  using Panels = BlockPanels;
  struct Rows {
    int64_t count;
    const RowBlocks<Left>* blocks;
  };

  static constexpr BlockLayout kLayout = {8 * sizeof(Left), kBits};
  static constexpr int64_t kBlockWords = kLayout.words() * kPanelWidth;

  static constexpr int Widest(int /*rows*/) { return 2 / kPanelVectors; }

  template <int kRows, int kPanels>
  static LIMBER_INLINE void Accumulate(const Rows& left, const Panels& right, UpcomingBlocks next,
                                       const Sums& out, int64_t panel) {
    constexpr int kVectors = kPanels * kPanelVectors;
    const BlockProductOf<Plain> product = right.product;
    const int64_t blocks = right.blocks;
    Word* const sums = out.first + panel * kPanelWidth;
    const int64_t stride = out.row_stride;
    const auto for_each_sum = [&](auto visit) __attribute__((always_inline)) {
      LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
        LIMBER_UNROLL for (int v = 0; v < kVectors; ++v)
            visit(r, v, sums + r * stride + v * kLanes);
      }
    };
    for_each_sum([](int, int, Word* sum) { Store(Zeros(), sum); });

    int64_t number = (right.first + panel) * blocks;
    for (const RowBlocks<Left>*rows = left.blocks, *end = rows + blocks; rows != end;
         ++rows, ++number) {
      next.scales.Advance<kPanels>();
      if (product.zero_points != nullptr) next.zero_points.Advance<kPanels>();
      Parameters parameters[kVectors];
      LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
        parameters[v] = ParametersAt(product, (number + v / kPanelVectors * blocks) * kPanelWidth +
                                                  v % kPanelVectors * kLanes);
      }

      Vector partial[kRows][kVectors];
      for_each_sum([&](int r, int v, Word*) { partial[r][v] = Zeros(); });
      const Word* const words =
          reinterpret_cast<const Word*>(product.values) + number * kBlockWords;
      LIMBER_UNROLL for (int step = 0; step < RowBlocks<Left>::kSteps; ++step) {
        constexpr int kStepsInWord = kLayout.steps_in_word();
        if (step % kStepsInWord == 0) next.values.Advance<kPanels>();
        ForEachProduct<kRows, kVectors>(
            [&](int r) { return Splat(rows->steps[r][step]); },
            [&](int v) {
              const Word* const word =
                  VectorOfStep(words + step / kStepsInWord * kPanelWidth, blocks * kBlockWords, v);
              const Vector values = Unpacked(Load(word), step % kStepsInWord);
              return kRounds ? values : AsFloats(values) - parameters[v].zero_point;
            },
            [&](int r, int v, Vector x, Vector w) {
              partial[r][v] = Steps::MultiplyAdd(x, w, partial[r][v]);
              Pin(partial[r][v]);
            });
      }

      for_each_sum([&](int r, int v, Word* sum) {
        auto [scale, zero_point] = parameters[v];
        Vector total = partial[r][v];
        if constexpr (kRounds) {
          total = AsFloats(Steps::Widened(total));
          if (kHasZeroPoints) total = NegatedMulAdd(zero_point, Splat(rows->totals[r]), total);
          scale = scale * Splat(rows->scales[r]);
        }
        Store(MulAdd(total, scale, Load(sum)), sum);
      });
    }
  }

 private:
  static constexpr bool kRounds = std::is_integral_v<Left>;
  static constexpr bool kHasZeroPoints = kBits < 16;

  struct Parameters {
    Vector scale;
    Vector zero_point;
  };

  // Keeps the compiler from reordering integer sums, which would spill them.
  static LIMBER_INLINE void Pin(Vector& v) {
    LIMBER_UNROLL for (Register& part : v.parts) asm volatile("" : "+v"(part.raw));
  }

  static LIMBER_INLINE Vector Field(Vector bits, int shift, uint32_t mask) {
    return Map(
        [&](Register x) {
          const auto moved = hn::ShiftRightSame(BitsAs<uint32_t>(x), shift);
          return FromBits(hn::And(moved, hn::Set(hn::ScalableTag<uint32_t>(), mask)));
        },
        bits);
  }

  static LIMBER_INLINE Vector Unpacked(Vector word, int step) {
    constexpr auto kOnes =
        static_cast<uint32_t>(UINT32_MAX / ((uint64_t{1} << kLayout.left_bits) - 1));
    return Field(word, step * kBits, kOnes * ((1 << kBits) - 1));
  }

  static LIMBER_INLINE Vector AsFloats(Vector integers) {
    return Map([](Register x) { return hn::ConvertTo(kFloats, BitsAs<int32_t>(x)); }, integers);
  }

  static LIMBER_INLINE Parameters ParametersAt(const BlockProductOf<Plain>& product, int64_t at) {
    const auto scales = [&]<typename Scale>(Scale) {
      return static_cast<const Scale*>(product.scales) + at;
    };
    if (kRounds && kHasZeroPoints && product.scale_format == ScaleFormat::kCompact) [[likely]] {
      const Vector bits = FromParts([&](int i) {
        const hn::Rebind<uint16_t, decltype(kFloats)> halves;
        return FromBits(
            hn::PromoteTo(kIntegers, hn::LoadU(halves, scales(uint16_t{}) + i * kRegisterLanes)));
      });
      const Vector scale = Map(
          [](Register x) {
            return FromBits(hn::ShiftLeft<CompactScale::kShift>(BitsAs<int32_t>(x)));
          },
          bits);
      const Vector zero_point = Field(bits, 0, CompactScale::kZeroPoints - 1);
      return {AddAs<int32_t>(scale, SplatBits(CompactScale::kLeastBits)),
              AsFloats(AddAs<int32_t>(zero_point, SplatBits(CompactScale::LeastZeroPoint(kBits))))};
    }
    const Vector zero_point =
        product.zero_points == nullptr ? Splat(1 << (kBits - 1)) : Load(product.zero_points + at);
    if (product.scale_format == ScaleFormat::kBFloat16)
      return {Load(scales(hwy::bfloat16_t{})), zero_point};
    if (product.scale_format == ScaleFormat::kFloat16)
      return {Load(scales(hwy::float16_t{})), zero_point};
    return {Load(scales(float{})), zero_point};
  }
};

}  // namespace limber::cpu
