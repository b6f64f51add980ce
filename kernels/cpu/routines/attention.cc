#include <algorithm>
#include <cstdint>
#include <iterator>

#include "kernels/abi.h"
#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/online_softmax.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/routines/transpose.h"
#include "kernels/cpu/tiles/floats.h"

namespace limber::cpu {
namespace {

constexpr int64_t kBlockKeys = 256;

// A running sum takes in this many keys and then joins the earlier ones, so that it does not drift.
constexpr int64_t kKeysPerSum = 64 * kBlockKeys;

// One head of one sequence.
struct Head {
  Head(const abi::Launch* launch, const AttentionArguments& arguments, int64_t batch)
      : batch(batch),
        queries(arguments.query.locate(launch, batch)),
        keys(arguments.key.locate(launch, batch)),
        values(arguments.value.locate(launch, batch)),
        out(arguments.out.locate(launch, batch)) {}

  int64_t batch;
  const float* queries;
  const float* keys;
  const float* values;
  float* out;
};

// For a few queries, or very deep ones: each reads the keys and values once, where they lie.
class StreamedAttention {
 public:
  StreamedAttention(const abi::Launch* launch, const AttentionArguments& arguments)
      : launch_(launch), a_(arguments) {}

  void Run() const {
    const int64_t rows = a_.batches * a_.queries;
    // Memory sets the pace.
    const double cycles = static_cast<double>(rows) * static_cast<double>(a_.keys + 8) *
                          static_cast<double>(a_.key_depth + a_.value_depth) / 4;
    const int64_t threads = ThreadsFor(launch_, cycles);
    const int64_t room = std::min(kMostParts, kMostPartSums / a_.value_depth) / rows;
    const int64_t stretches = std::min(CeilDiv(a_.keys, kStretchKeys), room);
    if (stretches > 1) return RunInStretches(Split(a_.keys, stretches), threads);
    ForEachUnit<Scratch>(launch_, threads, rows, [&](int64_t row, Scratch& scratch) {
      const Head head(launch_, a_, row / a_.queries);
      float* const out = head.out + row % a_.queries * a_.out.row_stride;
      Attend(head, row % a_.queries, {0, a_.keys}, out, scratch)
          .Finish(out, a_.value_depth, a_.zeroed_rows, out);
    });
  }

 private:
  static constexpr int64_t kStretchKeys = 128;
  static constexpr int64_t kMostParts = 64;
  static constexpr int64_t kMostPartSums = 6144;

  struct Scratch {
    float sum[abi::kScratchBytes / sizeof(float)];
  };

  // A cache holds all heads of a position side by side, so with few heads each thread takes a
  // stretch of the positions for all of them. The stretches do not depend on the threads.
  void RunInStretches(const Split& stretches, int64_t threads) const {
    const int64_t rows = a_.batches * a_.queries;
    OnlineSoftmax parts[kMostParts];
    float sums[kMostPartSums];
    auto sum = [&](int64_t part) { return sums + part * a_.value_depth; };
    ForEachUnit<Scratch>(
        launch_, threads, stretches.pieces() * rows, [&](int64_t part, Scratch& scratch) {
          const Head head(launch_, a_, part % rows / a_.queries);
          parts[part] = Attend(head, part % a_.queries, stretches[part / rows], sum(part), scratch);
        });
    if (ShouldStop(launch_)) return;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t part = row + rows; part < stretches.pieces() * rows; part += rows) {
        parts[row].Absorb(parts[part], sum(part), sum(row), a_.value_depth);
      }
      float* const out =
          a_.out.locate(launch_, row / a_.queries) + row % a_.queries * a_.out.row_stride;
      parts[row].Finish(sum(row), a_.value_depth, a_.zeroed_rows, out);
    }
  }

  // Leaves the weighted sum of those keys' values in `sum`.
  OnlineSoftmax Attend(const Head& head, int64_t query, Range keys, float* sum,
                       Scratch& scratch) const {
    const Split runs = Split::AtMost(
        keys.size, a_.value_depth <= std::ssize(scratch.sum) ? kKeysPerSum : keys.size);
    OnlineSoftmax softmax = AttendRun(head, query, {keys.begin, runs[0].size}, sum);
    for (int64_t run = 1; run < runs.pieces() && !ShouldStop(launch_); ++run) {
      const Range next = {keys.begin + runs[run].begin, runs[run].size};
      softmax.Absorb(AttendRun(head, query, next, scratch.sum), scratch.sum, sum, a_.value_depth);
    }
    return softmax;
  }

  __attribute__((noinline)) OnlineSoftmax AttendRun(const Head& head, int64_t query, Range keys,
                                                    float* sum) const {
    alignas(abi::kAlignment) float scores[kBlockKeys];
    FillFloats(0, a_.value_depth, sum);
    OnlineSoftmax softmax;
    softmax.Reset(a_.keys);
    for (int64_t key = keys.begin; key < keys.end(); key += kBlockKeys) {
      const int64_t count = std::min(kBlockKeys, keys.end() - key);
      const float* values = head.values + key * a_.value.row_stride;
      Score(head.queries + query * a_.query.row_stride, head.keys + key * a_.key.row_stride, values,
            count, scores);
      const Tile tile = {scores, kBlockKeys, head.batch, query, 1, key, count};
      a_.score(launch_, &tile);
      softmax.Observe(scores, count, sum, key == keys.begin ? 0 : a_.value_depth);
      const int64_t weighty = softmax.CountWeighty(scores, count, 0);
      softmax.Weigh(scores, weighty);
      AddValues<64 / kLanes>(scores, weighty, values, a_.value_depth, sum);
    }
    return softmax;
  }

  // The keys of one head lie between those of the others, where the processor does not look ahead.
  static constexpr int64_t kKeysAhead = 16;

  // Fetches the values too, since two streams come from memory faster than one.
  void Score(const float* query, const float* keys, const float* values, int64_t count,
             float* scores) const {
    const int64_t depth = a_.key_depth;
    const int64_t whole = depth / kLanes * kLanes;
    const Vector scale = Splat(*a_.scale);
    for (int64_t key = 0; key < count; key += 8) {
      // A key at a time, since the processor only fetches ahead of reads that are in order.
      Vector sums[8];
      LIMBER_UNROLL for (int i = 0; i < 8; ++i) {
        const int64_t at = std::min(key + i, count - 1);
        const float* const row = keys + at * a_.key.row_stride;
        const float* const value = values + at * a_.value.row_stride;
        sums[i] = Zeros();
#pragma clang loop unroll(disable)
        for (int64_t k = 0; k < whole; k += kLanes) {
          sums[i] = MulAdd(Load(query + k) * scale, Load(row + k), sums[i]);
          Prefetch(value + k);
          Prefetch(row + kKeysAhead * a_.key.row_stride + k);
        }
        if (whole < depth) {
          sums[i] = MulAdd(LoadFirst(query + whole, depth - whole) * scale,
                           LoadFirst(row + whole, depth - whole), sums[i]);
        }
      }
      StoreSumsOfLanes(sums, scores + key);
    }
  }

  // Adds weights x values to `depth` columns of `out`, kVectors at a time and then the rest.
  template <int kVectors>
  void AddValues(const float* weights, int64_t count, const float* values, int64_t depth,
                 float* out) const {
    const int64_t stride = a_.value.row_stride;
    constexpr int64_t kWidth = kVectors * kLanes;
    for (; depth >= (kVectors == 1 ? 1 : kWidth);
         depth -= kWidth, values += kWidth, out += kWidth) {
      const int64_t lanes = kVectors == 1 ? depth : kLanes;
      Vector sums[kVectors];
      LIMBER_UNROLL for (Vector& sum : sums) sum = Zeros();
      for (int64_t key = 0; key < count; ++key) {
        LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[v] =
              MulAdd(weights[key], LoadFirst(values + key * stride + v * kLanes, lanes), sums[v]);
        }
      }
      LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
        StoreFirst(sums[v] + LoadFirst(out + v * kLanes, lanes), out + v * kLanes, lanes);
      }
    }
    if constexpr (kVectors > 1) AddValues<kVectors / 2>(weights, count, values, depth, out);
  }

  const abi::Launch* launch_;
  const AttentionArguments& a_;
};

// Packs a block of keys and values once for a block of queries, which meet it a tile at a time.
class TiledAttention {
 public:
  static constexpr int64_t kMostDepth = 1024;

  TiledAttention(const abi::Launch* launch, const AttentionArguments& arguments)
      : launch_(launch),
        a_(arguments),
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
    const int64_t threads = ThreadsFor(launch_, products / kProductsPerCycle);
    // Few heads are cut further, until every thread has as many units as the next.
    int64_t count = CeilDiv(tiles_.pieces(), kBlockTiles);
    while (a_.batches * count < 4 * threads && a_.batches * count % threads != 0 &&
           tiles_.pieces() >= 3 * (count + 1)) {
      ++count;
    }
    const Split blocks(tiles_.pieces(), count);
    ForEachUnit<Scratch>(launch_, threads, a_.batches * count, [&](int64_t unit, Scratch& scratch) {
      Attend(Head(launch_, a_, unit / count), blocks[unit % count], scratch);
    });
  }

 private:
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

  void Attend(const Head& head, Range tiles, Scratch& scratch) const {
    const int64_t first_query = tiles_[tiles.begin].begin;
    // With one block of keys no tile is seen again, so all can use the same sums.
    const bool one_block = a_.keys <= block_keys_;
    for (int64_t key = 0; key < a_.keys; key += block_keys_) {
      if (key > 0 && ShouldStop(launch_)) return;
      const Range keys = {key, std::min(block_keys_, a_.keys - key)};
      PackTransposed(head.keys + key * a_.key.row_stride, a_.key.row_stride, keys.size,
                     a_.key_depth, *a_.scale, scratch.keys);
      PackValues(head.values + key * a_.value.row_stride, keys.size, scratch.values);
      for (int64_t t = tiles.begin; t < tiles.end(); ++t) {
        AttendTile(head, tiles_[t], keys, one_block ? 0 : tiles_[t].begin - first_query, scratch);
      }
    }
  }

  // An odd number of lines, so that the panels spread over the cache's sets.
  static int64_t ValuePanelStride(int64_t keys) { return (keys | 1) * kPanelWidth; }

  void PackValues(const float* values, int64_t count, float* panels) const {
    const int64_t depth = a_.value_depth;
    const int64_t panel_stride = ValuePanelStride(count);
    for (int64_t key = 0; key < count; ++key) {
      const float* from = values + key * a_.value.row_stride;
      float* to = panels + key * kPanelWidth;
      for (int64_t column = 0; column < depth; column += kPanelWidth, to += panel_stride) {
        LIMBER_UNROLL for (int64_t i = 0; i < kPanelWidth; i += kLanes) {
          Store(LoadFirst(from + column + i, depth - column - i), to + i);
        }
      }
    }
  }

  // `slot` is where the first query's state is in the scratch.
  void AttendTile(const Head& head, Range queries, Range keys, int64_t slot,
                  Scratch& scratch) const {
    Multiply<FloatTile<float>>(
        StridedRows(head.queries + queries.begin * a_.query.row_stride, a_.query.row_stride,
                    queries.size, a_.key_depth),
        {scratch.keys, a_.key_depth * kPanelWidth, CeilDiv(keys.size, kPanelWidth)},
        NothingUpcoming(), {scratch.scores, kScoreStride, false});
    const Tile tile = {scratch.scores, kScoreStride, head.batch, queries.begin,
                       queries.size,   keys.begin,   keys.size};
    a_.score(launch_, &tile);

    const bool first = keys.begin % kKeysPerSum == 0;
    OnlineSoftmax* const softmax = scratch.softmax + slot;
    float* const sums = scratch.sums + slot * sum_stride_;
    const auto scores = [&](int64_t r) { return scratch.scores + r * kScoreStride; };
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
      Multiply<FloatTile<float>>(
          StridedRows(scratch.scores, kScoreStride, queries.size, weighty),
          {scratch.values, ValuePanelStride(keys.size), sum_stride_ / kPanelWidth},
          NothingUpcoming(), {sums, sum_stride_, !first});
    }
    const bool last = keys.end() == a_.keys;
    if (!last && keys.end() % kKeysPerSum != 0) return;
    for (int64_t r = 0; r < queries.size; ++r) {
      float* const sum = sums + r * sum_stride_;
      float* const out = head.out + (queries.begin + r) * a_.out.row_stride;
      OnlineSoftmax& earlier = scratch.earlier[slot + r];
      if (keys.begin >= kKeysPerSum) softmax[r].Absorb(earlier, out, sum, a_.value_depth);
      if (last) {
        softmax[r].Finish(sum, a_.value_depth, a_.zeroed_rows, out);
      } else {
        earlier = softmax[r];
        CopyFloats(sum, a_.value_depth, out);
      }
    }
  }

  const abi::Launch* launch_;
  const AttentionArguments& a_;
  Split tiles_;  // of the queries, and the same on any number of threads
  int64_t sum_stride_;
  int64_t block_keys_ = kBlockKeys;
};

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const AttentionArguments* arguments) {
  if (arguments->batches == 0 || arguments->queries == 0 || arguments->value_depth == 0) return;
  if (arguments->keys == 0) {
    for (int64_t batch = 0; batch < arguments->batches; ++batch) {
      float* const out = arguments->out.locate(launch, batch);
      for (int64_t query = 0; query < arguments->queries; ++query) {
        FillFloats(0, arguments->value_depth, out + query * arguments->out.row_stride);
      }
    }
    return;
  }
  constexpr int64_t kQueriesThatPayForPacking = 5;
  if (arguments->queries < kQueriesThatPayForPacking ||
      std::max(arguments->key_depth, arguments->value_depth) > TiledAttention::kMostDepth) {
    StreamedAttention(launch, *arguments).Run();
  } else {
    TiledAttention(launch, *arguments).Run();
  }
}

}  // namespace limber::cpu
