// Each thread finds one position's place in its merged run, by a binary search in each of the runs.

#include "compiler/backends/cuda/kernels.h"

namespace limber {

Dim EmitMergeKernel(ThreadEmitter& thread, const GpuMergeCall& call) {
  using Variable = ThreadEmitter::Variable;
  const Value keys = thread.buffers().Flat(call.keys.tensor());
  const Value positions = thread.buffers().Flat(call.positions.tensor());
  const Dim length = call.keys.tensor().dim(1);
  const Dim bits = call.round * GpuMergeCall::kWayBits;
  const Expr span = Expr(Dim(1)) << bits;

  return thread.ForEach(call.keys.tensor().shape(), 1, [&](const Shape& at) {
    const Dim row = at[0] * length;
    auto key_at = [&](Expr place) { return keys[{row + positions[{row + place}]}]; };
    const Expr own_start = at[1] & -span;
    const Expr merged_start = at[1] & -(span * GpuMergeCall::kWays);
    thread.When(at[1] - own_start < call.count, [&] {
      const Expr own_key = thread.Let(key_at(at[1]));
      const Variable rank(thread, at[1] - own_start);
      thread.For(GpuMergeCall::kWays, [&](Dim way) {
        const Expr start = thread.Let(merged_start + way * span);
        const Expr size = thread.Let(Min(Min(span, call.count), length - start));
        const Variable before(thread, Dim(0));
        thread.When(Ne(start, own_start) && size > 0 && rank.Get() < call.count, [&] {
          thread.For(bits + 1, [&](Dim step) {
            const Expr more = before.Get() + (span >> step);
            thread.When(more <= size, [&] {
              const Expr key = key_at(start + more - 1);
              thread.When(key < own_key || (Eq(key, own_key) && start < own_start),
                          [&] { before.Set(more); });
            });
          });
        });
        rank.Set(rank.Get() + before.Get());
      });
      thread.When(rank.Get() < call.count, [&] {
        thread.Store(thread.buffers().Flat(call.merged.tensor()), row + merged_start + rank.Get(),
                     positions[{row + at[1]}]);
      });
    });
  });
}

}  // namespace limber
