#pragma once

#include <vector>

#include "compiler/backends/cuda/kernels.h"

// Attention that never stores its scores: a block meets the keys of its part in order, with an
// online softmax. This is what its two schedules share.
namespace limber {

inline Expr Real(double number) { return Cast(DType::kFloat32, number); }

// One part of the keys of one batch. Positions may lie past the edges: their loads are clamped
// rather than skipped, so that no branch keeps them from being in flight together.
struct AttentionPart {
  // Elements `run * length` and on of a row of the queries, keys or values. Those that do not
  // exist are 0.
  std::vector<Expr> Fetch(const primitive::Call::Hook& hook, Dim row, Dim run, int length) const;
  std::vector<Expr> FetchScaledQuery(Dim query, Dim run, int length) const;
  // Minus infinity for a key that does not exist.
  Expr Score(Dim query, Dim key, Expr product) const;

  // Visits the first key of each tile of `length`.
  void ForEachTile(int length, absl::FunctionRef<void(Dim first_key)> visit) const;

  void StoreSum(Dim query, Dim feature, Expr sum, Expr total) const;
  void StoreWeights(Dim query, Expr greatest, Expr total) const;

  ThreadEmitter& thread;
  const GpuAttentionCall& call;
  Dim part;
  Dim batch;
};

// A thread's share of one query's softmax. Weights are relative to the greatest score so far.
class OnlineSoftmax {
 public:
  explicit OnlineSoftmax(const AttentionPart& part);

  // Turns scores into weights, and returns what the earlier weights shrink by. Each `group`
  // adjacent threads agree on that.
  Expr Weigh(absl::Span<Expr* const> scores, int group) const;

  Expr greatest() const { return greatest_.Get(); }
  Expr total() const { return total_.Get(); }

 private:
  const AttentionPart& part_;
  ThreadEmitter::Variable greatest_;
  ThreadEmitter::Variable total_;
};

Dim EmitAttentionByQueries(ThreadEmitter& thread, const GpuAttentionCall& call);
Dim EmitAttentionByTiles(ThreadEmitter& thread, const GpuAttentionCall& call);

}  // namespace limber
