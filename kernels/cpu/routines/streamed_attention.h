#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/cpu/routines/attention_operands.h"
#include "kernels/cpu/routines/key_block.h"
#include "kernels/cpu/routines/online_softmax.h"

namespace limber::cpu {

// For a few queries, or very deep ones. The keys and values are read where they lie, and once for
// all the heads that share them, which are a group. A cache holds the groups of a position side by
// side, so a thread takes a stretch of positions for many groups, and reads memory in order.
template <typename Stored>
class StreamedAttention {
 public:
  explicit StreamedAttention(const AttentionOperands<Stored>& operands)
      : a_(operands),
        rows_(a_.batches * a_.queries),
        group_rows_(HeadsInGroup() * a_.queries),
        keys_(a_.KeysFor({0, rows_})) {}

  void Run() const {
    const int64_t groups = rows_ / group_rows_;
    // Fetching a key takes about as long as using it for two rows.
    const double cycles = static_cast<double>(rows_ + 2 * groups) *
                          static_cast<double>(a_.keys + 8) *
                          static_cast<double>(a_.key_depth + a_.value_depth) / 8;
    const int64_t threads = ThreadsFor(a_.launch, cycles);
    const bool side_by_side =
        groups > 1 && a_.Keys(group_rows_ / a_.queries) == a_.Keys(0) + a_.key_depth;
    // These decide the order of the sums, so they do not depend on the threads.
    const int64_t stretches = std::bit_floor<uint64_t>(std::max<int64_t>(
        1,
        std::min({a_.keys / kLeastStretch, side_by_side ? kMostStretches : kMostStretches / groups,
                  a_.workspace_size / (rows_ * PartSize())})));
    const int64_t most_rows = std::clamp<int64_t>(kScratchSums / a_.value_depth, 1, kTeamRows);
    const int64_t team_groups = side_by_side ? CeilDiv(groups, CeilDiv(threads, stretches)) : 1;
    const int64_t team_rows = group_rows_ > most_rows
                                  ? most_rows
                                  : std::min(team_groups, most_rows / group_rows_) * group_rows_;

    ForEachUnit<Scratch>(a_.launch, threads, CeilDiv(rows_, team_rows) * stretches,
                         [&](int64_t unit, Scratch& scratch) {
                           const int64_t first = unit / stretches * team_rows;
                           Attend({first, std::min(team_rows, rows_ - first)}, unit % stretches,
                                  stretches, scratch);
                         });
    if (stretches > 1 && !ShouldStop(a_.launch)) JoinStretches(stretches);
  }

 private:
  using Block = KeyBlock<Stored>;

  static constexpr int64_t kKeysPerSum = kBlocksPerSum * Block::kKeys;
  static constexpr int64_t kLeastStretch = 64;
  static constexpr int64_t kTeamRows = 256;
  static constexpr int64_t kScratchSums = abi::kScratchBytes / sizeof(float) / 2;

  // Up to Block::kRows rows of one group.
  struct Few {
    Range rows;  // in the team
    Range positions;
    const Stored* keys;
    const Stored* values;
  };

  struct Scratch {
    AttendingRow rows[kTeamRows];
    Few few[kTeamRows];
    OnlineSoftmax earlier[kTeamRows];
    float earlier_sums[kScratchSums];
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

  // What a stretch leaves in the workspace for each row: its softmax, and then its sum.
  static constexpr int64_t kSoftmaxSize = kPartOverhead - kPanelWidth;
  static_assert(sizeof(OnlineSoftmax) <= kSoftmaxSize * sizeof(float));
  int64_t PartSize() const { return kSoftmaxSize + RoundUp(a_.value_depth, kPanelWidth); }
  OnlineSoftmax& PartSoftmax(int64_t part) const {
    return *reinterpret_cast<OnlineSoftmax*>(a_.workspace + part * PartSize());
  }
  float* PartSum(int64_t part) const { return a_.workspace + part * PartSize() + kSoftmaxSize; }

  float* Out(int64_t row) const { return a_.Out(row / a_.queries, row % a_.queries); }

  void JoinStretches(int64_t stretches) const {
    for (int64_t part = rows_; part < stretches * rows_; part += rows_) {
      for (int64_t row = 0; row < rows_; ++row)
        PartSoftmax(row).Absorb(PartSoftmax(part + row), PartSum(part + row), PartSum(row),
                                a_.value_depth);
    }
    for (int64_t row = 0; row < rows_; ++row)
      PartSoftmax(row).Finish(PartSum(row), a_.value_depth, a_.zeroed_rows, Out(row));
  }

  // Returns how many there are.
  int64_t FindFew(Range team, Scratch& scratch) const {
    int64_t count = 0;
    for (int64_t first = team.begin; first < team.end();) {
      const int64_t end = std::min(team.end(), first - first % group_rows_ + group_rows_);
      const Split pieces = Split::AtMost(end - first, Block::kRows);
      for (int64_t i = 0; i < pieces.pieces(); ++i) {
        a_.ForEachSequence({first + pieces[i].begin, pieces[i].size}, [&](Range rows) {
          scratch.few[count++] = {{rows.begin - team.begin, rows.size},
                                  a_.KeysFor(rows),
                                  a_.Keys(first / a_.queries),
                                  a_.Values(first / a_.queries)};
        });
      }
      first = end;
    }
    return count;
  }

  void Attend(Range team, int64_t stretch, int64_t stretches, Scratch& scratch) const {
    const int64_t first_part = stretch * rows_ + team.begin;
    for (int64_t r = 0; r < team.size; ++r) {
      AttendingRow& row = scratch.rows[r];
      row.batch = (team.begin + r) / a_.queries;
      row.position = (team.begin + r) % a_.queries;
      row.query = a_.Query(row.batch, row.position);
      row.sum = stretches > 1 ? PartSum(first_part + r) : a_.Out(row.batch, row.position);
    }
    const int64_t few = FindFew(team, scratch);
    const Range own = Split(keys_.size, stretches)[stretch];
    const Split runs =
        Split::AtMost(own.size, a_.value_depth <= kScratchSums ? kKeysPerSum : own.size + 1);
    for (int64_t run = 0; run < runs.pieces(); ++run) {
      if (run > 0 && ShouldStop(a_.launch)) return;
      for (int64_t r = 0; r < team.size; ++r) {
        AttendingRow& row = scratch.rows[r];
        if (run > 0) {
          scratch.earlier[r] = row.softmax;
          CopyFloats(row.sum, a_.value_depth, scratch.earlier_sums + r * a_.value_depth);
        }
        row.softmax.Reset(a_.keys);
        FillFloats(0, a_.value_depth, row.sum);
      }
      AttendRun({keys_.begin + own.begin + runs[run].begin, runs[run].size}, few, scratch);
      for (int64_t r = 0; run > 0 && r < team.size; ++r) {
        scratch.rows[r].softmax.Absorb(scratch.earlier[r],
                                       scratch.earlier_sums + r * a_.value_depth,
                                       scratch.rows[r].sum, a_.value_depth);
      }
    }
    for (int64_t r = 0; r < team.size; ++r) {
      const AttendingRow& row = scratch.rows[r];
      if (stretches > 1) {
        PartSoftmax(first_part + r) = row.softmax;
      } else {
        row.softmax.Finish(row.sum, a_.value_depth, a_.zeroed_rows, row.sum);
      }
    }
  }

  void AttendRun(Range positions, int64_t few_count, Scratch& scratch) const {
    const Few& leader = scratch.few[0];
    const int64_t groups = CeilDiv(scratch.few[few_count - 1].rows.end(), group_rows_);
    const auto stream_from = [&](int64_t position) {
      return CacheStream<Stored>(leader.keys + position * a_.key.row_stride,
                                 leader.values + position * a_.value.row_stride,
                                 groups * a_.key_depth, a_.key.row_stride, groups, few_count);
    };
    const Split blocks = Split::AtMost(CeilDiv(positions.size, kLanes), Block::kKeys / kLanes);
    for (int64_t b = 0; b < blocks.pieces(); ++b) {
      const Range block =
          Overlap({positions.begin + blocks[b].begin * kLanes, blocks[b].size * kLanes}, positions);
      CacheStream<Stored> upcoming =
          stream_from(b + 1 < blocks.pieces() ? block.end() : block.begin);
      for (int64_t i = 0; i < few_count; ++i) {
        const Few& few = scratch.few[i];
        const Range own = Overlap(block, few.positions);
        if (own.size <= 0) continue;
        Block(a_, own, few.keys, few.values, upcoming)
            .Attend(scratch.rows + few.rows.begin, few.rows.size);
      }
    }
  }

  const AttentionOperands<Stored>& a_;
  int64_t rows_;  // [batches, queries]
  int64_t group_rows_;
  Range keys_;  // that may have weight for any row
};

}  // namespace limber::cpu
