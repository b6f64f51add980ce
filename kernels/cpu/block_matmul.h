#pragma once

#include <cstdint>

#include "kernels/cpu/routines.h"

// Float32 rows times integer weights, which have a scale and a zero point for each block of
// a column. A build is named for two types, as "block_matmul_i8_u4" is: what it rounds the rows to,
// with a scale for each of their blocks, and the weights' values.
namespace limber::cpu {

inline constexpr int64_t kBlockLength = 32;

// Values of 16 bits are signed, and have no zero point. So that no sum overflows, the magnitudes of
// a block's may total no more than this.
inline constexpr int64_t kMostBlockTotal = INT32_MAX / INT16_MAX;

// The greatest depth, at which a tile of rows still fits in the scratch.
inline constexpr int64_t kMostBlockedDepth = int64_t{1} << 17;

// A column's values in a block are packed so that a shift and a mask leave a Word with one value
// for each of the row's elements in a step.
struct BlockLayout {
  int64_t left_bits;
  int64_t bits;

  constexpr int64_t words() const { return kBlockLength * bits / 32; }
  constexpr int64_t values_in_step() const { return 32 / left_bits; }
  constexpr int64_t steps_in_word() const { return left_bits / bits; }

  // Of the value at depth `k` of its block.
  auto WordOf(auto k) const { return k / (32 / bits); }
  auto ShiftOf(auto k) const {
    return k % values_in_step() * left_bits + k / values_in_step() % steps_in_word() * bits;
  }
};

enum class ScaleFormat : int64_t { kFloat32, kFloat16, kBFloat16, kCompact };

// A scale from 2^-31 to 2 and a zero point, in 16 bits. They are the scale's bits from its 5 lowest
// of the exponent down, and the last 4 of them also choose the zero point.
struct CompactScale {
  static constexpr int kShift = 12;
  static constexpr int32_t kLeastBits = 0x30000000;
  static constexpr int32_t kZeroPoints = 16;

  static constexpr int32_t LeastZeroPoint(int64_t bits) { return ((1 << bits) - kZeroPoints) / 2; }
};

// Past the last column and the depth, any finite weights may stand.
template <template <typename> typename As>
struct BlockProductOf {
  As<int64_t> columns;
  As<const float*> depth_scales;  // null, or [depth]: the rows are multiplied by these first
  As<const uint32_t*> values;     // [panels, blocks, words, kPanelWidth]
  As<ScaleFormat> scale_format;
  As<const void*> scales;          // [panels, blocks, kPanelWidth]
  As<const uint8_t*> zero_points;  // the same; if null, compact or else the middle of the range
  As<TileHook> epilogue;
};

// epilogue(a x b), for one or more b, as in MatMulCall.
template <template <typename> typename As>
struct BlockMatMulCall {
  As<int64_t> rows;
  As<int64_t> depth;
  As<Matrices> a;
  As<int64_t> products;
  BlockProductOf<As> product;
};
using BlockMatMulArguments = BlockMatMulCall<Plain>;

}  // namespace limber::cpu
