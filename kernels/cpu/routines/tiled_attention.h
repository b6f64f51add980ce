#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/routines/attention_operands.h"
#include "kernels/cpu/routines/online_softmax.h"
#include "kernels/cpu/routines/transpose.h"
#include "kernels/cpu/tiles/floats.h"

namespace limber::cpu {

// Packs a block of keys and values once for a block of queries, which meet it a tile at a time.
template <typename Stored>
class TiledAttention {
 public:
  static constexpr int64_t kMostDepth = 1024;

  explicit TiledAttention(const AttentionOperands<Stored>& operands)
      : a_(operands),
        tiles_(Split::AtMost(a_.queries, kTileRows)),
        sum_stride_(RoundUp(a_.value_depth, kPanelWidth)) {
    // The packed keys and values stay in the second-level cache.
    while (block_keys_ > kStripWidth && block_keys_ * (a_.key_depth + a_.value_depth) > 65536) {
      block_keys_ /= 2;
    }
  }

  void Run() const {
    const double products = static_cast<double>(a_.batches * (a_.queries + 4)) *
                            static_cast<double>(a_.keys + 16) *
                            static_cast<double>(a_.key_depth + a_.value_depth + 32);
    const int64_t threads = ThreadsFor(a_.launch, products / kProductsPerCycle);
    // Few heads are cut further, until every thread has as many units as the next.
    int64_t count = CeilDiv(tiles_.pieces(), kBlockTiles);
    while (a_.batches * count < 4 * threads && a_.batches * count % threads != 0 &&
           tiles_.pieces() >= 3 * (count + 1)) {
      ++count;
    }
    const Split blocks(tiles_.pieces(), count);
    ForEachUnit<Scratch>(a_.launch, threads, a_.batches * count,
                         [&](int64_t unit, Scratch& scratch) {
                           Attend(unit / count, blocks[unit % count], scratch);
                         });
  }

 private:
  static constexpr int64_t kBlockKeys = 256;
  static constexpr int64_t kKeysPerSum = kBlocksPerSum * kBlockKeys;
  static constexpr int64_t kBlockTiles = 48;
  static constexpr int64_t kScoreStride = kBlockKeys + kPanelWidth;

  struct alignas(abi::kAlignment) Scratch {
    float scores[kTileRows * kScoreStride];
    float keys[kBlockKeys * kMostDepth];
    float values[(kBlockKeys + 1) * kMostDepth];
    float sums[kBlockTiles * kTileRows * kMostDepth];
    OnlineSoftmax softmax[kBlockTiles * kTileRows];
    OnlineSoftmax earlier[kBlockTiles * kTileRows];  // whose sums wait in the result's memory
  };

  struct QueryTile {
    int64_t batch;
    Range queries;
    Range keys;    // that may have weight
    int64_t slot;  // where the first query's state is in the scratch
  };

  void Attend(int64_t batch, Range numbers, Scratch& scratch) const {
    QueryTile tiles[kBlockTiles * kTileRows];
    int64_t count = 0;
    int64_t begin = a_.keys;
    int64_t end = 0;
    const int64_t first_row = batch * a_.queries;
    for (int64_t t = numbers.begin; t < numbers.end(); ++t) {
      a_.ForEachSequence({first_row + tiles_[t].begin, tiles_[t].size}, [&](Range rows) {
        const Range queries = {rows.begin - first_row, rows.size};
        const Range keys = a_.KeysFor(rows);
        // With one block of keys no tile is seen again, so all can use the same sums.
        tiles[count++] = {batch, queries, keys,
                          a_.keys <= block_keys_ ? 0 : queries.begin - tiles_[numbers.begin].begin};
        begin = std::min(begin, keys.begin - keys.begin % kPanelWidth);
        end = std::max(end, keys.end());
      });
    }
    for (int64_t start = begin - begin % block_keys_; start < end; start += block_keys_) {
      if (start > begin && ShouldStop(a_.launch)) return;
      const Range packed = Overlap({start, block_keys_}, {begin, end - begin});
      PackTransposed(a_.Keys(batch) + packed.begin * a_.key.row_stride, a_.key.row_stride,
                     packed.size, a_.key_depth, *a_.scale, scratch.keys);
      PackValues(a_.Values(batch) + packed.begin * a_.value.row_stride, packed.size,
                 scratch.values);
      for (int64_t t = 0; t < count; ++t) AttendTile(tiles[t], packed, scratch);
    }
  }

  // An odd number of lines, so that the panels spread over the cache's sets.
  static int64_t ValuePanelStride(int64_t keys) { return (keys | 1) * kPanelWidth; }

  void PackValues(const Stored* values, int64_t count, float* panels) const {
    const int64_t depth = a_.value_depth;
    const int64_t panel_stride = ValuePanelStride(count);
    for (int64_t key = 0; key < count; ++key) {
      const Stored* from = values + key * a_.value.row_stride;
      float* to = panels + key * kPanelWidth;
      for (int64_t column = 0; column < depth; column += kPanelWidth, to += panel_stride) {
        LIMBER_UNROLL for (int64_t i = 0; i < kPanelWidth; i += kLanes) {
          Store(LoadFirst(from + column + i, depth - column - i), to + i);
        }
      }
    }
  }

  void AttendTile(const QueryTile& tile, Range packed, Scratch& scratch) const {
    const auto [batch, queries, all_keys, slot] = tile;
    const Range keys = Overlap(packed, all_keys);
    if (keys.size <= 0) return;
    const int64_t skipped = keys.begin - packed.begin;
    // The products start with a panel, and those before the first key are passed over.
    const int64_t spare = skipped % kPanelWidth;
    const auto scores = [&](int64_t r) { return scratch.scores + r * kScoreStride + spare; };
    Multiply<FloatTile<float>>(
        StridedRows(a_.Query(batch, queries.begin), a_.query.row_stride, queries.size,
                    a_.key_depth),
        {scratch.keys + (skipped - spare) * a_.key_depth, a_.key_depth * kPanelWidth,
         CeilDiv(spare + keys.size, kPanelWidth)},
        NothingUpcoming(), {scratch.scores, kScoreStride, false});
    const Tile products = {scores(0),    kScoreStride, batch,    queries.begin,
                           queries.size, keys.begin,   keys.size};
    a_.score(a_.launch, &products);

    const bool first = keys.begin == all_keys.begin || keys.begin % kKeysPerSum == 0;
    OnlineSoftmax* const softmax = scratch.softmax + slot;
    float* const sums = scratch.sums + slot * sum_stride_;
    for (int64_t r = 0; r < queries.size; ++r) {
      if (first) softmax[r].Reset(a_.keys);
      softmax[r].Observe(scores(r), keys.size, sums + r * sum_stride_, first ? 0 : sum_stride_);
    }
    int64_t weighty = 0;
    for (int64_t r = queries.size - 1; r >= 0 && weighty < keys.size; --r) {
      weighty = softmax[r].CountWeighty(scores(r), keys.size, weighty);
    }
    for (int64_t r = 0; r < queries.size; ++r) softmax[r].Weigh(scores(r), weighty);
    if (first || weighty > 0) {
      Multiply<FloatTile<float>>(StridedRows(scores(0), kScoreStride, queries.size, weighty),
                                 {scratch.values + skipped * kPanelWidth,
                                  ValuePanelStride(packed.size), sum_stride_ / kPanelWidth},
                                 NothingUpcoming(), {sums, sum_stride_, !first});
    }
    const bool last = keys.end() == all_keys.end();
    if (!last && keys.end() % kKeysPerSum != 0) return;
    float* out = a_.Out(batch, queries.begin);
    for (int64_t r = 0; r < queries.size; ++r, out += a_.out.row_stride) {
      float* const sum = sums + r * sum_stride_;
      OnlineSoftmax& earlier = scratch.earlier[slot + r];
      if (keys.begin / kKeysPerSum > all_keys.begin / kKeysPerSum)
        softmax[r].Absorb(earlier, out, sum, a_.value_depth);
      if (last) {
        softmax[r].Finish(sum, a_.value_depth, a_.zeroed_rows, out);
      } else {
        earlier = softmax[r];
        CopyFloats(sum, a_.value_depth, out);
      }
    }
  }

  const AttentionOperands<Stored>& a_;
  Split tiles_;  // of the queries, and the same on any number of threads
  int64_t sum_stride_;
  int64_t block_keys_ = kBlockKeys;
};

}  // namespace limber::cpu
