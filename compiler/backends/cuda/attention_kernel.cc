#include "compiler/backends/cuda/attention_kernel.h"

namespace limber {
namespace {

Dim Within(Dim position, Dim extent) {
  return (position < extent).proved() ? position : Min(position, extent - 1);
}

// Into the epilogue's domain, but for the last axis.
Index RowOfResult(const AttentionPart& part, Dim query) {
  const Dim heads = part.call.epilogue.domain[3];
  return {part.part, part.batch / heads, query, part.batch % heads};
}

}  // namespace

std::vector<Expr> AttentionPart::Fetch(const primitive::Call::Hook& hook, Dim row, Dim run,
                                       int length) const {
  const Dim rows = hook.domain[1];
  const Dim depth = hook.domain[2];
  const bool has_whole_runs = depth % length == 0;
  return thread.LetRun(length, [&](Dim i) {
    const Dim column =
        has_whole_runs ? Within(run, depth / length) * length + i : Within(run * length + i, depth);
    const Condition exists = row < rows && run * length + (has_whole_runs ? 0 : i) < depth;
    return Select(exists, thread.ElementOf(hook, {batch, Within(row, rows), column}), 0);
  });
}

std::vector<Expr> AttentionPart::FetchScaledQuery(Dim query, Dim run, int length) const {
  std::vector<Expr> elements = Fetch(call.query, query, run, length);
  const Expr scale = thread.buffers().Flat(call.scale.tensor())[{0}];
  for (Expr& element : elements) element = thread.Let(element * scale);
  return elements;
}

Expr AttentionPart::Score(Dim query, Dim key, Expr product) const {
  const Shape& domain = call.score.domain;
  const Expr score = thread.ElementOf(
      call.score, {batch, Within(query, domain[1]), Within(key, domain[2])}, product);
  return thread.Let(Select(key < domain[2], score, Lowest(DType::kFloat32)));
}

void AttentionPart::ForEachTile(int length, absl::FunctionRef<void(Dim)> visit) const {
  const Dim keys = call.key.domain[1];
  const Dim tiles = CeilDivide(CeilDivide(keys, length), call.epilogue.domain[0]);
  thread.For(tiles, [&](Dim tile) {
    const Dim first = (part * tiles + tile) * length;
    thread.When(first < keys, [&] { visit(thread.LetIndex(first, keys)); });
  });
}

void AttentionPart::StoreSum(Dim query, Dim feature, Expr sum, Expr total) const {
  thread.Finish(call.epilogue, RowOfResult(*this, query).Then({feature}),
                call.part_weights.tensor() ? sum : call.Normalized(sum, total));
}

void AttentionPart::StoreWeights(Dim query, Expr greatest, Expr total) const {
  const Value weights = call.part_weights.tensor();
  if (!weights) return;
  const Expr offset = Flatten(RowOfResult(*this, query).Then({0}), weights.shape());
  thread.Store(thread.buffers().Flat(weights), offset, greatest);
  thread.Store(thread.buffers().Flat(weights), offset + 1, total);
}

OnlineSoftmax::OnlineSoftmax(const AttentionPart& part)
    : part_(part), greatest_(part.thread, Lowest(DType::kFloat32)), total_(part.thread, Real(0)) {}

Expr OnlineSoftmax::Weigh(absl::Span<Expr* const> scores, int group) const {
  ThreadEmitter& thread = part_.thread;
  // Weights that add up to at most 1 keep the sums finite. float16 has no room for that, nor need.
  const Expr headroom = part_.call.factor_type == DType::kFloat16
                            ? Real(1)
                            : 0.5 / LeadingBit(Cast(DType::kFloat32, part_.call.key.domain[1]));
  const Expr before = greatest();
  Expr greatest = before;
  for (const Expr* score : scores) greatest = Max(greatest, *score);
  if (group > 1) greatest = thread.CombineAcross(group, Op::kMaximum, greatest);
  const Expr origin = thread.Let(OriginOfWeights(greatest));
  Expr added = Real(0);
  for (Expr* score : scores) added = added + (*score = thread.Let(Exp(*score - origin) * headroom));
  const Expr shrink = thread.Let(Exp(before - origin));
  greatest_.Set(greatest);
  total_.Set(MultiplyAdd(total(), shrink, added));
  return shrink;
}

Dim EmitAttentionKernel(ThreadEmitter& thread, const GpuAttentionCall& call) {
  const Condition has_parts(static_cast<bool>(call.part_weights.tensor()));
  return thread.Either(
      has_parts && call.query.domain[1] <= GpuAttentionCall::kFewQueries,
      [&] { return EmitAttentionByQueries(thread, call); },
      [&] { return EmitAttentionByTiles(thread, call); });
}

}  // namespace limber
