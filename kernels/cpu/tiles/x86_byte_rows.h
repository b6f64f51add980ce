#pragma once

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/cpu/tiles/tile.h"

namespace limber::cpu {

// Rows of bytes less their zero points, which are their levels, in a form that ByteTile can sum
// without saturating whatever the weights are.
//
// A sum of 16 bits takes two adjacent levels from each step of a span of steps. It cannot overflow
// if those levels total at most kUnsignedLimit, or kSignedLimit on each side of 0. The few levels
// that break the limit are taken out as outliers, and multiplied apart.
class ByteRows {
 public:
  static constexpr int64_t kStride = kBlockDepth + kPanelWidth;

  // With more outliers than one in this many steps, Form::kWide is faster.
  static constexpr int64_t kStepsPerOutlier = 2;
  // A step may give two for each sign.
  static constexpr int64_t kMostOutliersInRow = 4 * kBlockDepth;

  enum class Form {
    kUnsigned,  // The zero points are 0. The levels are multiplied by the weights.
    kSigned,    // The levels are multiplied by the weights plus 128, which are unsigned.
    kWide,      // Too many would be outliers. The levels are int16, the even and the odd apart.
  };

  // The magnitudes of one step's levels, of which each pair totals at most kUnsignedLimit.
  struct Outlier {
    Word magnitudes;
    int16_t sign;
    uint16_t row : 3;
    uint16_t step : 13;
  };

  void Prepare(const LeftRows& found, int64_t panels) {
    count = found.count;
    steps = found.runs * found.run_length;
    __m256i totals = _mm256_setzero_si256();
    bool is_signed = false;
    for (int64_t r = 0; r < count; ++r) {
      totals = _mm256_add_epi32(totals, Gather(found, r));
      is_signed |= found.zero_points[r] != 0;
    }
    const int64_t total = SumLanes(totals);
    const int64_t elements = count * steps * static_cast<int64_t>(sizeof(Word));
    const auto mean_is_within = [&](int64_t level) { return total <= level * elements; };
    const int64_t level = is_signed ? kFastMeanLevel : kFastMeanLevel * 5 / 4;
    // Finding many outliers only pays over many panels.
    const int64_t highest_level = level * std::min<int64_t>(2 + panels / 3, 5) / 2;
    if (mean_is_within(level / 2) && Split<8>(found, is_signed)) return;
    if (mean_is_within(level) && Split<4>(found, is_signed)) return;
    if (mean_is_within(highest_level) && Split<2>(found, is_signed)) return;
    Widen(found);
  }

  int64_t count;
  int64_t steps;
  Form form;
  int64_t span;
  int32_t offsets[kTileRows];  // that undo the 128 of kSigned
  int64_t outlier_count;
  alignas(abi::kAlignment) Word levels[kTileRows][kStride];  // with kWide, the even ones
  alignas(abi::kAlignment) Word odd_levels[kTileRows][kStride];
  Outlier outliers[kTileRows * kBlockDepth / kStepsPerOutlier + kMostOutliersInRow];

 private:
  static constexpr int kUnsignedLimit = 256;
  static constexpr int kSignedLimit = 127;
  static constexpr int64_t kVectorSteps = sizeof(__m256i) / sizeof(Word);
  static_assert(kTileRows <= 1 << 3 && kBlockDepth <= 1 << 13, "an Outlier cannot hold its place");
  static_assert(kBlockDepth / kVectorSteps * kSignedLimit <= INT16_MAX, "a row's total overflows");

  static LIMBER_INLINE __m256i Get(const Word* from) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  }
  static LIMBER_INLINE void Put(__m256i bits, Word* to) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), bits);
  }
  static LIMBER_INLINE __m256i Bytes(int byte) { return _mm256_set1_epi8(static_cast<char>(byte)); }
  static LIMBER_INLINE __m256i SumPairs(__m256i bytes) {
    return _mm256_maddubs_epi16(bytes, Bytes(1));
  }
  static LIMBER_INLINE int32_t SumLanes(__m256i lanes) {
    return __builtin_reduce_add(__v8si(lanes));
  }

  // Until the odd levels need the room.
  Word* bytes(int64_t row) { return odd_levels[row]; }

  // Joins a row's runs, fills its last vector with the zero point, and gives the levels' total
  // size.
  LIMBER_INLINE __m256i Gather(const LeftRows& found, int64_t row) {
    const __m256i zero = Bytes(found.zero_points[row]);
    const int64_t length = found.run_length;
    const int64_t whole = length / kVectorSteps * kVectorSteps;
    const __m256i in_rest = _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(length - whole)),
                                               _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    __m256i total = _mm256_setzero_si256();
    Word* to = bytes(row);
    for (int64_t run = 0; run < found.runs; ++run, to += length) {
      const Word* const from = found.starts[row] + found.run_offsets[run];
      const auto take = [&](int64_t step, __m256i vector) {
        Put(vector, to + step);
        total = _mm256_add_epi64(total, _mm256_sad_epu8(vector, zero));
      };
#pragma clang loop unroll(disable)
      for (int64_t step = 0; step < whole; step += kVectorSteps) take(step, Get(from + step));
      if (whole == length) continue;
      const __m256i rest =
          _mm256_maskload_epi32(reinterpret_cast<const int*>(from + whole), in_rest);
      take(whole, _mm256_blendv_epi8(zero, rest, in_rest));
    }
    Put(zero, to);
    return total;
  }

  // Says whether the outliers are few enough to pay.
  template <int kSpan>
  __attribute__((noinline)) bool Split(const LeftRows& found, bool is_signed) {
    form = is_signed ? Form::kSigned : Form::kUnsigned;
    span = kSpan;
    outlier_count = 0;
    const int64_t depth = steps;
    for (int64_t r = 0; r < count; ++r) {
      offsets[r] = 0;
      if (is_signed) {
        const __m256i zero = Bytes(found.zero_points[r]);
        __m256i total = _mm256_setzero_si256();
        for (int64_t step = 0; step < depth; step += kVectorSteps) {
          const __m256i x = Get(bytes(r) + step);
          const __m256i kept =
              _mm256_sub_epi8(Trim<kSpan, kSignedLimit>(_mm256_subs_epu8(x, zero), 1, r, step),
                              Trim<kSpan, kSignedLimit>(_mm256_subs_epu8(zero, x), -1, r, step));
          Put(kept, levels[r] + step);
          total = _mm256_add_epi16(total, _mm256_maddubs_epi16(Bytes(1), kept));
        }
        offsets[r] = SumLanes(_mm256_madd_epi16(total, _mm256_set1_epi16(-128)));
      } else {
        for (int64_t step = 0; step < depth; step += kVectorSteps)
          Put(Trim<kSpan, kUnsignedLimit>(Get(bytes(r) + step), 1, r, step), levels[r] + step);
      }
      if (outlier_count > count * depth / kStepsPerOutlier) return false;
    }
    return true;
  }

  // Where a span's pairs total over kLimit, takes out those that have more than their share of it.
  template <int kSpan, int kLimit>
  LIMBER_INLINE __m256i Trim(__m256i magnitudes, int sign, int64_t row, int64_t step) {
    const __m256i pairs = SumPairs(magnitudes);
    __m256i totals = _mm256_add_epi16(pairs, _mm256_shuffle_epi32(pairs, 0b10'11'00'01));
    if (kSpan >= 4) totals = _mm256_add_epi16(totals, _mm256_shuffle_epi32(totals, 0b01'00'11'10));
    if (kSpan == 8)
      totals = _mm256_add_epi16(totals, _mm256_permute4x64_epi64(totals, 0b01'00'11'10));
    const __m256i over = _mm256_cmpgt_epi16(totals, _mm256_set1_epi16(kLimit));
    if (_mm256_movemask_epi8(over) == 0) [[likely]]
      return magnitudes;
    const __m256i taken = over & _mm256_cmpgt_epi16(pairs, _mm256_set1_epi16(kLimit / kSpan));
    // A pair that is too large even for an outlier leaves its second level to another.
    const __m256i second =
        _mm256_cmpgt_epi16(pairs, _mm256_set1_epi16(kUnsignedLimit)) & _mm256_slli_epi16(taken, 8);
    AddOutliers(magnitudes & taken & ~second, sign, row, step);
    AddOutliers(magnitudes & second, sign, row, step);
    return magnitudes & ~taken;
  }

  LIMBER_INLINE void AddOutliers(__m256i magnitudes, int sign, int64_t row, int64_t step) {
    Word words[kVectorSteps];
    Put(magnitudes, words);
    const __m256i empty = _mm256_cmpeq_epi32(magnitudes, _mm256_setzero_si256());
    for (unsigned rest = _mm256_movemask_ps(__m256(~empty)); rest != 0; rest &= rest - 1) {
      const int lane = std::countr_zero(rest);
      outliers[outlier_count++] = {words[lane], static_cast<int16_t>(sign),
                                   static_cast<uint16_t>(row), static_cast<uint16_t>(step + lane)};
    }
  }

  void Widen(const LeftRows& found) {
    form = Form::kWide;
    for (int64_t r = 0; r < count; ++r) {
      const __m256i zero = _mm256_set1_epi16(found.zero_points[r]);
      for (int64_t step = 0; step < steps; step += kVectorSteps) {
        const __m256i x = Get(bytes(r) + step);
        Put(_mm256_sub_epi16(x & _mm256_set1_epi16(0xff), zero), levels[r] + step);
        Put(_mm256_sub_epi16(_mm256_srli_epi16(x, 8), zero), odd_levels[r] + step);
      }
    }
  }
};

}  // namespace limber::cpu
