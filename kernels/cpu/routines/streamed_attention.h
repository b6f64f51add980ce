#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/routines/attention_operands.h"
#include "kernels/cpu/routines/online_softmax.h"
#include "kernels/cpu/routines/transpose.h"
#include "kernels/cpu/tiles/register_tile.h"

namespace limber::cpu {

// For a few queries, or very deep ones. The keys and values are read where they lie, and once for
// all the heads that share them.
template <typename Stored>
class StreamedAttention {
 public:
  explicit StreamedAttention(const AttentionOperands<Stored>& operands)
      : a_(operands),
        group_rows_(HeadsInGroup() * a_.queries),
        bands_(Split::AtMost(group_rows_,
                             std::clamp<int64_t>(kScratchSums / a_.value_depth, 1, kBandRows))),
        band_count_(a_.batches * a_.queries / group_rows_ * bands_.pieces()) {}

  void Run() const {
    const int64_t rows = a_.batches * a_.queries;
    // Fetching a key takes about as long as using it for two rows.
    const double cycles = static_cast<double>(rows + 2 * band_count_) *
                          static_cast<double>(a_.keys + 8) *
                          static_cast<double>(a_.key_depth + a_.value_depth) / 8;
    const int64_t threads = ThreadsFor(a_.launch, cycles);
    const int64_t stretches =
        std::min({CeilDiv(a_.keys, 2 * kBlockKeys), CeilDiv(kEnoughUnits, band_count_),
                  std::min(kMostParts, kMostPartSums / a_.value_depth) / rows});
    if (stretches > 1) return RunInStretches(stretches, threads);
    ForEachUnit<Scratch>(a_.launch, threads, band_count_, [&](int64_t unit, Scratch& scratch) {
      const Band band = BandOf(unit, 1);
      OnlineSoftmax softmax[kBandRows];
      float* outs[kBandRows];
      for (int64_t r = 0; r < band.rows.size; ++r) outs[r] = Out(band.rows.begin + r);
      Attend(band, softmax, outs, scratch);
      for (int64_t r = 0; r < band.rows.size; ++r)
        softmax[r].Finish(outs[r], a_.value_depth, a_.zeroed_rows, outs[r]);
    });
  }

 private:
  static constexpr int64_t kBlockKeys = 64;
  static constexpr int64_t kBandRows = 12;
  static constexpr int kRegisterRows = 3;
  static constexpr int64_t kLineElements = 64 / sizeof(Stored);

  // Each stretch adds to the work of joining them, which one thread does.
  static constexpr int64_t kEnoughUnits = 16;
  static constexpr int64_t kMostParts = 96;
  static constexpr int64_t kMostPartSums = 8192;

  static constexpr int64_t kScratchSums = abi::kScratchBytes / sizeof(float);
  struct Scratch {
    float sums[kScratchSums];
  };

  // Rows of [batches, queries] that share their keys and values, and a stretch of those.
  struct Band {
    Range rows;
    Range positions;
    const Stored* keys;
    const Stored* values;
    const Stored* upcoming;  // the keys that this thread is likely to need after these
  };

  // The keys and values that a few rows meet at a time.
  struct Block {
    Range positions;
    const Stored* keys;
    const Stored* values;
    const Stored* upcoming;
    bool is_first;
  };

  // Whatever the model calls it, heads are grouped if their keys and values lie in one place.
  int64_t HeadsInGroup() const {
    const auto shares_with_last = [&](int64_t batch) {
      return a_.Keys(batch) == a_.Keys(batch - 1) && a_.Values(batch) == a_.Values(batch - 1);
    };
    int64_t heads = 1;
    while (heads < a_.batches && shares_with_last(heads)) ++heads;
    if (heads == 1 || a_.batches % heads != 0) return 1;
    for (int64_t first = heads; first < a_.batches; first += heads) {
      for (int64_t batch = first + 1; batch < first + heads; ++batch) {
        if (!shares_with_last(batch)) return 1;
      }
    }
    return heads;
  }

  float* Out(int64_t row) const { return a_.Out(row / a_.queries, row % a_.queries); }

  // A cache holds all heads of a position side by side, so units go through the bands first.
  Band BandOf(int64_t unit, int64_t stretches) const {
    const auto locate = [&](int64_t unit) {
      const int64_t number = unit % band_count_;
      Range rows = bands_[number % bands_.pieces()];
      rows.begin += number / bands_.pieces() * group_rows_;
      const Range all = a_.KeysFor(rows);
      const Range own = Split(all.size, stretches)[unit / band_count_];
      const int64_t batch = rows.begin / a_.queries;
      return Band{
          rows, {all.begin + own.begin, own.size}, a_.Keys(batch), a_.Values(batch), nullptr};
    };
    Band band = locate(unit);
    const Band next = locate(std::min(unit + 1, band_count_ * stretches - 1));
    band.upcoming = next.keys + next.positions.begin * a_.key.row_stride;
    return band;
  }

  // Few bands share the threads by stretches of the keys, which do not depend on the threads.
  void RunInStretches(int64_t stretches, int64_t threads) const {
    const int64_t rows = a_.batches * a_.queries;
    OnlineSoftmax parts[kMostParts];
    alignas(abi::kAlignment) float part_sums[kMostPartSums];
    const auto sum = [&](int64_t part) { return part_sums + part * a_.value_depth; };
    ForEachUnit<Scratch>(a_.launch, threads, stretches * band_count_,
                         [&](int64_t unit, Scratch& scratch) {
                           const Band band = BandOf(unit, stretches);
                           const int64_t first = unit / band_count_ * rows + band.rows.begin;
                           float* sums[kBandRows];
                           for (int64_t r = 0; r < band.rows.size; ++r) sums[r] = sum(first + r);
                           Attend(band, parts + first, sums, scratch);
                         });
    if (ShouldStop(a_.launch)) return;
    for (int64_t part = rows; part < stretches * rows; part += rows) {
      for (int64_t row = 0; row < rows; ++row)
        parts[row].Absorb(parts[part + row], sum(part + row), sum(row), a_.value_depth);
    }
    for (int64_t row = 0; row < rows; ++row)
      parts[row].Finish(sum(row), a_.value_depth, a_.zeroed_rows, Out(row));
  }

  // Leaves each row's softmax over the band's positions, and its weighted sum of their values.
  void Attend(const Band& band, OnlineSoftmax* softmax, float* const* sums,
              Scratch& scratch) const {
    const Range all = band.positions;
    const Split runs =
        Split::AtMost(all.size, a_.value_depth <= kScratchSums ? kKeysPerSum : all.size);
    AttendRun(band, {all.begin, runs[0].size}, softmax, sums);
    for (int64_t run = 1; run < runs.pieces() && !ShouldStop(a_.launch); ++run) {
      OnlineSoftmax later[kBandRows];
      float* later_sums[kBandRows];
      for (int64_t r = 0; r < band.rows.size; ++r)
        later_sums[r] = scratch.sums + r * a_.value_depth;
      AttendRun(band, {all.begin + runs[run].begin, runs[run].size}, later, later_sums);
      for (int64_t r = 0; r < band.rows.size; ++r)
        softmax[r].Absorb(later[r], later_sums[r], sums[r], a_.value_depth);
    }
  }

  struct Row {
    int64_t batch;
    int64_t position;
    const float* query;
    float* sum;
    OnlineSoftmax* softmax;
  };

  __attribute__((noinline)) void AttendRun(const Band& band, Range positions,
                                           OnlineSoftmax* softmax, float* const* sums) const {
    Row rows[kBandRows];
    for (int64_t r = 0; r < band.rows.size; ++r) {
      const int64_t batch = (band.rows.begin + r) / a_.queries;
      const int64_t position = (band.rows.begin + r) % a_.queries;
      rows[r] = {batch, position, a_.Query(batch, position), sums[r], softmax + r};
      FillFloats(0, a_.value_depth, sums[r]);
      softmax[r].Reset(a_.keys);
    }
    const Split few = Split::AtMost(band.rows.size, kRegisterRows);
    for (int64_t key = positions.begin; key < positions.end(); key += kBlockKeys) {
      const int64_t end = std::min(key + kBlockKeys, positions.end());
      const Block block = {
          {key, end - key},
          band.keys + key * a_.key.row_stride,
          band.values + key * a_.value.row_stride,
          end < band.positions.end() ? band.keys + end * a_.key.row_stride : band.upcoming,
          key == positions.begin};
      for (int64_t i = 0; i < few.pieces(); ++i)
        AttendBlock(rows + few[i].begin, few[i].size, block);
    }
  }

  template <int kRows = kRegisterRows>
  void AttendBlock(const Row* rows, int64_t row_count, const Block& block) const {
    if constexpr (kRows > 1) {
      if (row_count < kRows) return AttendBlock<kRows - 1>(rows, row_count, block);
    }
    alignas(abi::kAlignment) float scores[kRows][kBlockKeys];
    const auto [first, count] = block.positions;
    Score(rows, block, scores);
    int64_t weighty = 0;
    for (int r = 0; r < kRows; ++r) {
      const Tile tile = {scores[r], kBlockKeys, rows[r].batch, rows[r].position, 1, first, count};
      a_.score(a_.launch, &tile);
    }
    for (int r = 0; r < kRows; ++r) {
      rows[r].softmax->Observe(scores[r], count, rows[r].sum, block.is_first ? 0 : a_.value_depth);
      weighty = rows[r].softmax->CountWeighty(scores[r], count, weighty);
    }
    for (int r = 0; r < kRows; ++r) rows[r].softmax->Weigh(scores[r], weighty);
    AddValues<kRows == 1 ? 64 / kLanes : 4>(rows, block, scores, weighty, 0);
  }

  // The keys of one head lie between those of the others, where the processor does not look ahead.
  // So the values are fetched while the keys are read, and the next keys while the values are.
  template <int kRows>
  void Score(const Row* rows, const Block& block, float (&scores)[kRows][kBlockKeys]) const {
    constexpr int kKeys = 4;
    const int64_t depth = a_.key_depth;
    const int64_t count = block.positions.size;
    const float* queries[kRows];
    LIMBER_UNROLL for (int r = 0; r < kRows; ++r) queries[r] = rows[r].query;
    for (int64_t key = 0; key < count; key += kKeys) {
      const Stored* keys[kKeys];
      LIMBER_UNROLL for (int i = 0; i < kKeys; ++i) {
        keys[i] = block.keys + std::min(key + i, count - 1) * a_.key.row_stride;
      }
#pragma clang loop unroll(disable)
      for (int64_t k = 0; k < a_.value_depth; k += kLineElements) {
        LIMBER_UNROLL for (int i = 0; i < kKeys; ++i)
            Prefetch(block.values + (key + i) * a_.value.row_stride + k);
      }
      Vector sums[kRows][kKeys];
      LIMBER_UNROLL for (auto& row : sums) { LIMBER_UNROLL for (Vector& sum : row) sum = Zeros(); }
      const auto add = [&](int64_t k, int64_t lanes) __attribute__((always_inline)) {
        ForEachProduct<kRows, kKeys>(
            [&](int r) { return LoadFirst(queries[r] + k, lanes) * Splat(*a_.scale); },
            [&](int i) { return LoadFirst(keys[i] + k, lanes); },
            [&](int r, int i, Vector x, Vector y) { sums[r][i] = MulAdd(x, y, sums[r][i]); });
      };
      int64_t k = 0;
#pragma clang loop unroll(disable)
      for (; k + kLanes <= depth; k += kLanes) add(k, kLanes);
      if (k < depth) [[unlikely]]
        add(k, depth - k);
      LIMBER_UNROLL for (int r = 0; r < kRows; ++r) StoreSumsOfLanes(sums[r], scores[r] + key);
    }
  }

  // Adds weights x values to the sums from `column` on, kVectors at a time and then the rest.
  template <int kVectors, int kRows>
  void AddValues(const Row* rows, const Block& block, const float (&weights)[kRows][kBlockKeys],
                 int64_t count, int64_t column) const {
    constexpr int64_t kWidth = kVectors * kLanes;
    for (; a_.value_depth - column >= (kVectors == 1 ? 1 : kWidth); column += kWidth) {
      const int64_t lanes = kVectors == 1 ? a_.value_depth - column : kLanes;
      Vector sums[kRows][kVectors];
      LIMBER_UNROLL for (auto& row : sums) { LIMBER_UNROLL for (Vector& sum : row) sum = Zeros(); }
      const Stored* values = block.values + column;
      const Stored* upcoming = block.upcoming + column;
      for (int64_t key = 0; key < count; ++key) {
        ForEachProduct<kRows, kVectors>(
            [&](int r) { return Splat(weights[r][key]); },
            [&](int v) { return LoadFirst(values + v * kLanes, lanes); },
            [&](int r, int v, Vector x, Vector y) { sums[r][v] = MulAdd(x, y, sums[r][v]); });
        LIMBER_UNROLL for (int64_t k = 0; k < kWidth; k += kLineElements) Prefetch(upcoming + k);
        values += a_.value.row_stride;
        upcoming += a_.key.row_stride;
      }
      LIMBER_UNROLL for (int r = 0; r < kRows; ++r) {
        LIMBER_UNROLL for (int v = 0; v < kVectors; ++v) {
          float* const sum = rows[r].sum + column + v * kLanes;
          StoreFirst(sums[r][v] + LoadFirst(sum, lanes), sum, lanes);
        }
      }
    }
    if constexpr (kVectors > 1) AddValues<kVectors / 2>(rows, block, weights, count, column);
  }

  const AttentionOperands<Stored>& a_;
  int64_t group_rows_;
  Split bands_;  // of a group's rows
  int64_t band_count_;
};

}  // namespace limber::cpu
