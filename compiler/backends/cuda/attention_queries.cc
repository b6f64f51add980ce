// The schedule of a decoder's step, which is bound by memory. A block takes one query, and eight
// adjacent threads share each key and its value, which they read once and straight from the cache.

#include "compiler/backends/cuda/attention_kernel.h"

namespace limber {
namespace {

using cuda::kBlockThreads;

constexpr int kKeyThreads = 8;
constexpr int kKeysAbreast = kBlockThreads / kKeyThreads;
constexpr int kRunLength = 4;

class QueryKernel {
 public:
  QueryKernel(ThreadEmitter& thread, const GpuAttentionCall& call) : thread_(thread), call_(call) {}

  Dim Emit() {
    const Shape items = {call_.epilogue.domain[0], call_.query.domain[0], call_.query.domain[1]};
    return thread_.ForEach(items, kBlockThreads,
                           [&](const Shape& at) { Attend({thread_, call_, at[0], at[1]}, at[2]); });
  }

 private:
  static int WidthOf(const primitive::Call::Hook& hook) {
    return RoundUp(hook.domain[2].constant_term(), kKeyThreads * kRunLength);
  }

  // This thread's share of a row.
  std::vector<Expr> Share(const primitive::Call::Hook& hook,
                          absl::FunctionRef<std::vector<Expr>(Dim run)> fetch) const {
    std::vector<Expr> share;
    for (int first = 0; first < WidthOf(hook) / kRunLength; first += kKeyThreads)
      std::ranges::copy(fetch(first + lane_), std::back_inserter(share));
    return share;
  }
  Dim ColumnOf(size_t element) const {
    return (element / kRunLength * kKeyThreads + lane_) * kRunLength + element % kRunLength;
  }

  void Attend(const AttentionPart& part, Dim query) {
    const std::vector<Expr> queried =
        Share(call_.query, [&](Dim run) { return part.FetchScaledQuery(query, run, kRunLength); });
    const OnlineSoftmax softmax(part);
    std::vector<ThreadEmitter::Variable> sums;
    while (std::ssize(sums) < width_ / kKeyThreads) sums.emplace_back(thread_, Real(0));

    part.ForEachTile(kKeysAbreast, [&](Dim first) {
      const Dim key = first + group_;
      auto row_of = [&](const primitive::Call::Hook& hook) {
        return Share(hook, [&](Dim run) { return part.Fetch(hook, key, run, kRunLength); });
      };
      const std::vector<Expr> keys = row_of(call_.key);
      const std::vector<Expr> values = row_of(call_.value);
      Expr product = Real(0);
      for (size_t i = 0; i < keys.size(); ++i) product = MultiplyAdd(queried[i], keys[i], product);
      Expr weight = part.Score(query, key, thread_.CombineAcross(kKeyThreads, Op::kAdd, product));
      const Expr shrink = softmax.Weigh({&weight}, 1);
      for (size_t i = 0; i < sums.size(); ++i)
        sums[i].Set(MultiplyAdd(weight, values[i], sums[i].Get() * shrink));
    });
    MergeGroups(part, query, softmax, sums);
  }

  void MergeGroups(const AttentionPart& part, Dim query, const OnlineSoftmax& softmax,
                   absl::Span<const ThreadEmitter::Variable> sums) {
    const Expr greatest = thread_.CombineAcross(kBlockThreads, Op::kMaximum, softmax.greatest());
    const Expr shrink = thread_.Let(Exp(softmax.greatest() - OriginOfWeights(greatest)));
    const Expr total = thread_.CombineAcross(kBlockThreads, Op::kAdd,
                                             Select(Eq(lane_, 0), softmax.total() * shrink, 0));
    const Value shared = thread_.Shared(DType::kFloat32, int64_t{kKeysAbreast} * width_);
    for (size_t i = 0; i < sums.size(); ++i)
      thread_.Store(shared, group_ * width_ + ColumnOf(i), sums[i].Get() * shrink);
    thread_.Barrier();
    thread_.When(member_ < call_.value.domain[2], [&] {
      Expr sum = Real(0);
      for (int group = 0; group < kKeysAbreast; ++group)
        sum = sum + shared[{group * width_ + member_}];
      part.StoreSum(query, member_, sum, total);
    });
    thread_.When(Eq(member_, 0), [&] { part.StoreWeights(query, greatest, total); });
  }

  ThreadEmitter& thread_;
  const GpuAttentionCall& call_;
  const int width_ = WidthOf(call_.value);
  const Dim member_ = thread_.Member(kBlockThreads);
  const Dim lane_ = member_ % kKeyThreads;
  const Dim group_ = member_ / kKeyThreads;
};

}  // namespace

Dim EmitAttentionByQueries(ThreadEmitter& thread, const GpuAttentionCall& call) {
  return QueryKernel(thread, call).Emit();
}

}  // namespace limber
