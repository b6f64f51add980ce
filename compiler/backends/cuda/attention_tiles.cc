// The schedule of many queries, which is bound by arithmetic. A block takes 64 queries, 16 for each
// warp, and meets the keys and values a tile at a time.

#include <array>

#include "compiler/backends/cuda/tile_multiplier.h"

namespace limber {
namespace {

class TileKernel {
 public:
  TileKernel(ThreadEmitter& thread, const GpuAttentionCall& call) : thread_(thread), call_(call) {}

  Dim Emit() {
    constexpr int64_t kRows = GpuAttentionCall::kTileQueries;
    static_assert(kRows == int64_t{cuda::kBlockThreads / cuda::kWarpThreads} * Fragments::kRows);
    const Shape items = {call_.epilogue.domain[0], call_.query.domain[0],
                         CeilDivide(queries_, kRows)};
    return thread_.ForEach(items, cuda::kBlockThreads, [&](const Shape& at) {
      first_query_ = at[2] * kRows;
      Attend({thread_, call_, at[0], at[1]});
    });
  }

 private:
  using Softmaxes = std::array<OnlineSoftmax, 2>;  // of the thread's two rows
  using Sums = std::vector<ThreadEmitter::Variable>;

  Dim QueryOf(int half) const { return first_query_ + fragments_.RowOfHalf(half); }

  void Attend(const AttentionPart& part) {
    const Softmaxes softmaxes = {OnlineSoftmax(part), OnlineSoftmax(part)};
    Sums sums;
    while (std::ssize(sums) < RoundUp(features_.constant_term(), Fragments::kColumns) / 2)
      sums.emplace_back(thread_, Real(0));
    multiplier_->FetchQueries(part, first_query_);
    part.ForEachTile(multiplier_->tile_keys(), [&](Dim first_key) {
      thread_.Barrier();
      multiplier_->FetchTile(part, first_key);
      thread_.Barrier();
      thread_.When(first_query_ + fragments_.first_row() < queries_,
                   [&] { TakeInTile(part, first_key, softmaxes, sums); });
    });
    for (int half = 0; half < 2; ++half) FinishRow(part, half, softmaxes[half], sums);
  }

  // A tile is summed apart, so that the running sums do not drift.
  void TakeInTile(const AttentionPart& part, Dim first_key, const Softmaxes& softmaxes,
                  const Sums& sums) {
    std::vector<Expr> weights = multiplier_->QueriesTimesKeys();
    std::array<std::vector<Expr*>, 2> rows;
    for (size_t i = 0; i < weights.size(); ++i) {
      const int half = Fragments::HalfOf(i);
      weights[i] = part.Score(QueryOf(half), first_key + fragments_.ColumnOf(i), weights[i]);
      rows[half].push_back(&weights[i]);
    }
    const std::array shrinks = {softmaxes[0].Weigh(rows[0], Fragments::kRowThreads),
                                softmaxes[1].Weigh(rows[1], Fragments::kRowThreads)};
    const std::vector<Expr> added = multiplier_->TimesValues(weights);
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i].Set(MultiplyAdd(sums[i].Get(), shrinks[Fragments::HalfOf(i)], added[i]));
  }

  void FinishRow(const AttentionPart& part, int half, const OnlineSoftmax& softmax,
                 const Sums& sums) {
    const Expr total = thread_.CombineAcross(Fragments::kRowThreads, Op::kAdd, softmax.total());
    thread_.When(QueryOf(half) < queries_, [&] {
      for (size_t i = 0; i < sums.size(); ++i) {
        if (Fragments::HalfOf(i) != half) continue;
        thread_.When(fragments_.ColumnOf(i) < features_, [&] {
          part.StoreSum(QueryOf(half), fragments_.ColumnOf(i), sums[i].Get(), total);
        });
      }
      thread_.When(Eq(fragments_.pair(), 0),
                   [&] { part.StoreWeights(QueryOf(half), softmax.greatest(), total); });
    });
  }

  ThreadEmitter& thread_;
  const GpuAttentionCall& call_;
  const Dim queries_ = call_.query.domain[1];
  const Dim features_ = call_.value.domain[2];
  const Fragments fragments_ = {thread_.Member(cuda::kBlockThreads)};
  const std::unique_ptr<TileMultiplier> multiplier_ =
      TileMultiplier::For(thread_, call_, fragments_);
  Dim first_query_;  // of the block
};

}  // namespace

Dim EmitAttentionByTiles(ThreadEmitter& thread, const GpuAttentionCall& call) {
  return TileKernel(thread, call).Emit();
}

}  // namespace limber
