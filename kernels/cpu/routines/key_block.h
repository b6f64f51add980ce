#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/routines/attention_operands.h"
#include "kernels/cpu/routines/online_softmax.h"
#include "kernels/cpu/routines/transpose.h"
#include "kernels/cpu/tiles/register_tile.h"

// The inner loops of StreamedAttention.
namespace limber::cpu {

// One query of one head.
struct AttendingRow {
  OnlineSoftmax softmax;
  float* sum;  // of the values so far, by their weights
  const float* query;
  int64_t batch;
  int64_t position;
};

// Prefetches the next block of keys and of values, in the order of memory and at an even pace. Only
// then does the processor's own prefetcher join in, which doubles the rate.
template <typename Stored>
class CacheStream {
 public:
  // Each position has `width` elements to fetch, and the next starts `stride` later. The `groups`
  // in them are read `readings` times in all.
  CacheStream(const Stored* keys, const Stored* values, int64_t width, int64_t stride,
              int64_t groups, int64_t readings)
      : keys_(keys),
        values_(values),
        step_(CeilDiv(2 * kLanes * groups, readings)),
        stride_(stride),
        row_end_(width),
        gap_(stride - width) {}

  // For each four vectors that are read.
  LIMBER_INLINE void Advance() {
    LIMBER_UNROLL for (int64_t i = 0; i < 2 * kLanes; i += kLineElements) {
      Prefetch(keys_ + offset_ + i);
      Prefetch(values_ + offset_ + i);
    }
    offset_ += step_;
    if (offset_ >= row_end_) {
      offset_ += gap_;
      row_end_ += stride_;
    }
  }

 private:
  static constexpr int64_t kLineElements = 64 / sizeof(Stored);

  const Stored* keys_;
  const Stored* values_;
  int64_t step_;
  int64_t stride_;
  int64_t row_end_;
  int64_t gap_;
  int64_t offset_ = 0;
};

// A few positions of one group's keys and values.
template <typename Stored>
class KeyBlock {
 public:
  // Nothing has fetched a stretch's first block, so it is short.
  static constexpr int64_t kKeys = 2 * kLanes;
  static constexpr int kRows = 3;

  KeyBlock(const AttentionOperands<Stored>& operands, Range positions, const Stored* keys,
           const Stored* values, CacheStream<Stored>& upcoming)
      : a_(operands),
        positions_(positions),
        keys_(keys + positions.begin * a_.key.row_stride),
        values_(values + positions.begin * a_.value.row_stride),
        upcoming_(upcoming) {}

  // Adds the block to up to kRows rows.
  template <int kCount = kRows>
  void Attend(AttendingRow* rows, int64_t row_count) {
    if constexpr (kCount > 1) {
      if (row_count < kCount) return Attend<kCount - 1>(rows, row_count);
    }
    alignas(abi::kAlignment) float scores[kCount][kKeys];
    const auto [first, count] = positions_;
    Score(rows, scores);
    for (int r = 0; r < kCount; ++r) {
      const Tile tile = {scores[r], kKeys, rows[r].batch, rows[r].position, 1, first, count};
      a_.score(a_.launch, &tile);
    }
    int64_t weighty = 0;
    for (int r = 0; r < kCount; ++r) {
      rows[r].softmax.Observe(scores[r], count, rows[r].sum, a_.value_depth);
      weighty = rows[r].softmax.CountWeighty(scores[r], count, weighty);
    }
    for (int r = 0; r < kCount; ++r) rows[r].softmax.Weigh(scores[r], weighty);
    AddValues<kCount == 1 ? 64 / kLanes : 4>(rows, scores, weighty, 0);
  }

 private:
  template <int kCount>
  __attribute__((noinline)) void Score(const AttendingRow* rows, float (&scores)[kCount][kKeys]) {
    constexpr int kAbreast = 4;
    const int64_t depth = a_.key_depth;
    const int64_t count = positions_.size;
    CacheStream<Stored> upcoming = upcoming_;
    const float* queries[kCount];
    LIMBER_UNROLL for (int r = 0; r < kCount; ++r) queries[r] = rows[r].query;
    for (int64_t key = 0; key < count; key += kAbreast) {
      const Stored* keys[kAbreast];
      LIMBER_UNROLL for (int i = 0; i < kAbreast; ++i) keys[i] =
          keys_ + std::min(key + i, count - 1) * a_.key.row_stride;
      Vector sums[kCount][kAbreast];
      LIMBER_UNROLL for (auto& row : sums) { LIMBER_UNROLL for (Vector& sum : row) sum = Zeros(); }
      const auto add = [&](int64_t k, int64_t lanes) __attribute__((always_inline)) {
        ForEachProduct<kCount, kAbreast>(
            [&](int r) { return LoadFirst(queries[r] + k, lanes) * Splat(*a_.scale); },
            [&](int i) { return LoadFirst(keys[i] + k, lanes); },
            [&](int r, int i, Vector x, Vector y) { sums[r][i] = MulAdd(x, y, sums[r][i]); });
        upcoming.Advance();
      };
      int64_t k = 0;
#pragma clang loop unroll(disable)
      for (; k + kLanes <= depth; k += kLanes) add(k, kLanes);
      if (k < depth) [[unlikely]]
        add(k, depth - k);
      LIMBER_UNROLL for (int r = 0; r < kCount; ++r) StoreSumsOfLanes(sums[r], scores[r] + key);
    }
    upcoming_ = upcoming;
  }

  // Adds weights x values to the sums from `column` on, kVectors at a time and then the rest.
  template <int kVectors, int kCount>
  __attribute__((noinline)) void AddValues(const AttendingRow* rows,
                                           const float (&weights)[kCount][kKeys], int64_t count,
                                           int64_t column) {
    constexpr int64_t kWidth = kVectors * kLanes;
    CacheStream<Stored> upcoming = upcoming_;
    for (; a_.value_depth - column >= (kVectors == 1 ? 1 : kWidth); column += kWidth) {
      const int64_t lanes = kVectors == 1 ? a_.value_depth - column : kLanes;
      Vector sums[kCount][kVectors];
      LIMBER_UNROLL for (auto& row : sums) { LIMBER_UNROLL for (Vector& sum : row) sum = Zeros(); }
      const Stored* values = values_ + column;
      for (int64_t key = 0; key < count; ++key, values += a_.value.row_stride) {
        ForEachProduct<kCount, kVectors>(
            [&](int r) { return Splat(weights[r][key]); },
            [&](int v) { return LoadFirst(values + v * kLanes, lanes); },
            [&](int r, int v, Vector x, Vector y) { sums[r][v] = MulAdd(x, y, sums[r][v]); });
        LIMBER_UNROLL for (int v = 0; v < kVectors / 4; ++v) upcoming.Advance();
      }
      LIMBER_UNROLL for (int r = 0; r < kCount; ++r) {
        LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
          float* const sum = rows[r].sum + column + v * kLanes;
          StoreFirst(sums[r][v] + LoadFirst(sum, lanes), sum, lanes);
        }
      }
    }
    upcoming_ = upcoming;
    if constexpr (kVectors > 1) {
      if (column < a_.value_depth) AddValues<kVectors / 2>(rows, weights, count, column);
    }
  }

  const AttentionOperands<Stored>& a_;
  Range positions_;
  const Stored* keys_;
  const Stored* values_;
  CacheStream<Stored>& upcoming_;
};

}  // namespace limber::cpu
