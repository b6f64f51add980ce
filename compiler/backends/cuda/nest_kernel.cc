// Spreads a loop nest over the grid. Adjacent threads take adjacent elements of the result or of a
// reduction, whichever lie side by side in memory, so that their accesses coalesce.

#include <algorithm>

#include "compiler/backends/cuda/kernels.h"
#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"
#include "kernels/cuda/abi.h"

namespace limber {
namespace {

constexpr int kVectorLanes = 4;
// From this length on, a whole block shares a row and not just a warp.
constexpr int64_t kMinBlockRow = 512;

Shape ExtentsOf(const Shape& variables) {
  Shape extents;
  for (Dim variable : variables) extents.push_back(variable.extent());
  return extents;
}

// Gives each combination of `variables` to a group of threads, and returns the blocks for that.
Dim Spread(ThreadEmitter& thread, const Shape& variables, int group, LlvmFunction::Body body) {
  const Shape extents = ExtentsOf(variables);
  thread.ForEachItem(Product(extents), group, [&](Dim item) {
    const Index at = Unflatten(item, extents);
    for (int axis = 0; axis < at.rank(); ++axis)
      thread.Bind(variables[axis], thread.Emit(at[axis]));
    body();
  });
  return CeilDivide(Product(extents), cuda::kBlockThreads / group);
}

bool SuitsVectors(const LoopNest& nest) {
  if (nest.variables.empty() || nest.variables[-1].extent() % kVectorLanes != 0 ||
      nest.element.Contains(Op::kIf) || nest.element.Contains(Op::kReduce) ||
      nest.element.Contains(Op::kFault)) {
    return false;
  }
  return std::ranges::all_of(Loads(nest.element), [&](Expr load) {
    const std::optional<Expr> stride = Stride(load.operand(0), nest.variables[-1]);
    return load.operand(0).size() && (stride == Expr(0) || stride == Expr(1));
  });
}

// Each thread loads and stores whole vectors.
Dim EmitVectors(ThreadEmitter& thread, const LoopNest& nest) {
  const Dim innermost = nest.variables[-1];
  const Dim vector = Dim::FreshIndex(innermost.extent() / kVectorLanes);
  const Dim lane = Dim::FreshIndex(kVectorLanes);
  auto split = [&](Expr expr) {
    return Substitute(expr, {innermost}, {vector * kVectorLanes + lane});
  };
  Shape variables = nest.variables.With(-1, vector);
  std::erase(variables, Dim(0));
  return Spread(thread, variables, 1, [&] {
    thread.InLanes(lane,
                   [&] { thread.Store(nest.target, split(nest.offset), split(nest.element)); });
  });
}

void EmitInOrder(ThreadEmitter& thread, const LoopNest& nest, absl::Span<const Dim> loops) {
  if (loops.empty()) {
    return thread.Where(thread.Emit(nest.guard),
                        [&] { thread.Store(nest.target, nest.offset, nest.element); });
  }
  thread.ScalarLoop(loops[0], {I64(0), thread.Emit(loops[0].extent())},
                    [&] { EmitInOrder(thread, nest, loops.subspan(1)); });
}

// Each thread runs, in order, the loops that are not independent.
Dim EmitUpdate(ThreadEmitter& thread, const LoopNest& nest) {
  Shape ordered = nest.variables;
  std::erase_if(ordered,
                [&](Dim variable) { return std::ranges::count(nest.independent, variable) != 0; });
  thread.SetMutable(nest.target);
  return Spread(thread, nest.independent, 1, [&] { EmitInOrder(thread, nest, ordered); });
}

Dim EmitGenerate(ThreadEmitter& thread, const LoopNest& nest) {
  if (SuitsVectors(nest)) return EmitVectors(thread, nest);
  const Dim innermost = nest.variables.empty() ? Dim(0) : nest.variables[-1];
  bool reduces_per_row = false;
  bool is_long = nest.variables.empty();
  ForEachPart(nest.element, [&](Expr part) {
    if (part.op() != Op::kReduce) return;
    reduces_per_row |= !part.DependsOn(innermost);
    is_long |= part.variable().extent().constant() >= kMinBlockRow;
  });
  const int group = is_long ? cuda::kBlockThreads : cuda::kWarpThreads;
  auto store = [&] { thread.Store(nest.target, nest.offset, nest.element); };

  if (nest.element.Contains(Op::kReduce) &&
      (nest.variables.empty() || !PrefersLanesAlong(nest.element, innermost))) {
    thread.set_cooperating(group);
    return Spread(thread, nest.variables, group, [&] {
      thread.Emit(nest.element);
      thread.Where(thread.Emit(Eq(thread.Member(group), 0)), store);
    });
  }
  if (!reduces_per_row) return Spread(thread, nest.variables, 1, store);
  thread.set_cooperating(group);
  return Spread(thread, nest.variables.Before(-1), group, [&] {
    thread.Hoist(nest.element);
    thread.ShareLoop(innermost, group, store);
  });
}

}  // namespace

Dim EmitGpuNest(ThreadEmitter& thread, const LoopNest& nest) {
  const Dim blocks = nest.sequential ? EmitUpdate(thread, nest) : EmitGenerate(thread, nest);
  // Hoisting evaluates loads before the loops, so nothing may run if one of them is empty.
  return Select(Product(ExtentsOf(nest.variables)) > 0, blocks, 0);
}

}  // namespace limber
