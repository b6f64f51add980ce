// Spreads a loop nest over the grid. Adjacent threads take adjacent elements of the result or of a
// reduction, whichever lie side by side in memory, so that their accesses coalesce.

#include <algorithm>
#include <ranges>

#include "compiler/backends/cuda/kernels.h"
#include "compiler/codegen/legalize.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

using cuda::kBlockThreads;
using cuda::kWarpThreads;
using Body = LlvmFunction::Body;

constexpr int kVectorLanes = 4;
// From this length on, a whole block shares a row and not just a warp.
constexpr int64_t kMinBlockRow = 512;
// A longer row is shared among blocks, if they can afford to repeat its reductions.
constexpr int64_t kMinRowChunk = 2048;
// Their tiles fit in shared memory, whatever the type.
constexpr size_t kMostTransposedLoads = 4;

Shape ExtentsOf(const Shape& variables) {
  Shape extents;
  for (Dim variable : variables) extents.push_back(variable.extent());
  return extents;
}

class NestKernel {
 public:
  NestKernel(ThreadEmitter& thread, const LoopNest& nest, Value cast)
      : thread_(thread), nest_(nest), cast_(cast) {}

  Dim Emit() {
    if (nest_.sequential) return EmitUpdate();
    if (nest_.element.Contains(Op::kReduce)) return EmitReductions();
    if (nest_.variables.empty()) return EmitElements();
    if (innermost().extent() % kVectorLanes == 0 && RunsAlong(nest_.element, innermost()))
      return EmitVectors();
    const std::optional<Transposition> transposition = FindTransposition(nest_);
    if (!transposition || transposition->loads.size() > kMostTransposedLoads) return EmitElements();
    const Dim side = Min(nest_.variables[transposition->axis].extent(), innermost().extent());
    return thread_.Either(
        side >= Transposition::kSquare, [&] { return EmitTiles(*transposition); },
        [&] { return EmitElements(); });
  }

 private:
  Dim innermost() const { return nest_.variables[-1]; }

  void Store(Expr offset, Expr element) {
    thread_.Store(nest_.target, offset, element);
    if (cast_) thread_.Store(cast_, offset, Legalize(Cast(cast_.dtype(), element)));
  }

  // Gives each combination of `variables` to a group of threads.
  Dim Spread(Shape variables, int group, Body body) {
    std::erase(variables, Dim(0));
    return thread_.ForEach(ExtentsOf(variables), group, [&](const Shape& at) {
      for (int axis = 0; axis < at.rank(); ++axis)
        thread_.Bind(variables[axis], thread_.Emit(at[axis]));
      body();
    });
  }

  Dim EmitElements() {
    return Spread(nest_.variables, 1, [&] { Store(nest_.offset, nest_.element); });
  }

  // Each thread loads and stores whole vectors.
  Dim EmitVectors() {
    const Dim vector = Dim::FreshIndex(innermost().extent() / kVectorLanes);
    const Dim lane = Dim::FreshIndex(kVectorLanes);
    auto split = [&](Expr expr) {
      return Substitute(expr, {innermost()}, {vector * kVectorLanes + lane});
    };
    return Spread(nest_.variables.With(-1, vector), 1, [&] {
      thread_.InLanes(lane, [&] { Store(split(nest_.offset), split(nest_.element)); });
    });
  }

  // A block reads a square along one axis, and writes it along the other from shared memory.
  Dim EmitTiles(const Transposition& transposition) {
    constexpr int kSide = kWarpThreads;
    constexpr int kPitch = kSide + 1;  // which puts a column in every bank
    const Dim row = nest_.variables[transposition.axis];
    const Dim column = innermost();
    const Dim tile_row = Dim::FreshIndex(CeilDivide(row.extent(), kSide));
    const Dim tile_column = Dim::FreshIndex(CeilDivide(column.extent(), kSide));
    const Dim member = thread_.Member(kBlockThreads);
    auto over_square = [&](bool reads, Body body) {
      for (int first = 0; first < kSide; first += kBlockThreads / kSide) {
        const Dim across = first + member / kSide;
        const Dim y = tile_row * kSide + (reads ? member % kSide : across);
        const Dim x = tile_column * kSide + (reads ? across : member % kSide);
        thread_.When(y < row.extent() && x < column.extent(), [&] {
          thread_.At(row, thread_.Emit(y), [&] { thread_.At(column, thread_.Emit(x), body); });
        });
      }
    };

    const Dim place = row % kSide * kPitch + column % kSide;
    Expr element = nest_.element;
    Values squares;
    // One load may be the index of a later one.
    for (Expr load : std::views::reverse(transposition.loads)) {
      squares.push_back(thread_.Shared(load.dtype(), int64_t{kSide} * kPitch));
      element = Replace(element, load, squares.back()[{place}]);
    }
    const Shape tiles = nest_.variables.With(transposition.axis, tile_row).With(-1, tile_column);
    return Spread(tiles, kBlockThreads, [&] {
      thread_.Barrier();
      over_square(/*reads=*/true, [&] {
        for (auto square = squares.rbegin(); Expr load : transposition.loads)
          thread_.Store(*square++, place, load);
      });
      thread_.Barrier();
      over_square(/*reads=*/false, [&] { Store(nest_.offset, element); });
    });
  }

  Dim EmitReductions() {
    const bool shares_terms =
        nest_.variables.empty() || !PrefersLanesAlong(nest_.element, innermost());
    Condition is_long(nest_.variables.empty());
    Dim terms_per_row = 0;
    ForEachPart(nest_.element, [&](Expr part) {
      if (part.op() != Op::kReduce) return;
      is_long = is_long || part.variable().extent() >= kMinBlockRow;
      if (shares_terms || part.DependsOn(innermost())) return;
      Dim terms = part.variable().extent();
      for (Dim outer : part.indices()) {
        if (std::ranges::count(nest_.variables, outer) == 0) terms *= outer.extent();
      }
      terms_per_row += terms;
    });
    if (!shares_terms && terms_per_row == 0) return EmitElements();
    auto by = [&](int group) {
      thread_.set_cooperating(group);
      return shares_terms ? EmitSharedTerms(group) : EmitRows(group, terms_per_row);
    };
    if (!shares_terms) is_long = is_long || innermost().extent() >= kMinBlockRow;
    return thread_.Either(
        is_long, [&] { return by(kBlockThreads); }, [&] { return by(kWarpThreads); });
  }

  // A group computes each element.
  Dim EmitSharedTerms(int group) {
    return Spread(nest_.variables, group, [&] {
      thread_.Emit(nest_.element);
      thread_.When(Eq(thread_.Member(group), 0), [&] { Store(nest_.offset, nest_.element); });
    });
  }

  // A group computes a row's reductions, as for a norm, and then its elements.
  Dim EmitRows(int group, Dim terms_per_row) {
    const Dim extent = innermost().extent();
    const Dim length = group == kWarpThreads ? extent : Max(2 * terms_per_row, kMinRowChunk);
    const Dim chunk = Dim::FreshIndex((extent <= length).proved() ? 1 : CeilDivide(extent, length));
    return Spread(nest_.variables.With(-1, chunk), group, [&] {
      thread_.Hoist(nest_.element);
      thread_.ShareLoop(innermost(), chunk * length, Min((chunk + 1) * length, extent), group,
                        [&] { Store(nest_.offset, nest_.element); });
    });
  }

  // Each thread runs, in order, the loops that are not independent.
  Dim EmitUpdate() {
    Shape ordered = nest_.variables;
    std::erase_if(ordered,
                  [&](Dim loop) { return std::ranges::count(nest_.independent, loop) != 0; });
    thread_.SetMutable(nest_.target);
    return Spread(nest_.independent, 1, [&] { EmitInOrder(ordered); });
  }

  void EmitInOrder(absl::Span<const Dim> loops) {
    if (loops.empty())
      return thread_.When(nest_.guard, [&] { Store(nest_.offset, nest_.element); });
    thread_.ScalarLoop(loops[0], {I64(0), thread_.Emit(loops[0].extent())},
                       [&] { EmitInOrder(loops.subspan(1)); });
  }

  ThreadEmitter& thread_;
  const LoopNest& nest_;
  Value cast_;
};

}  // namespace

Dim EmitNestKernel(ThreadEmitter& thread, const LoopNest& nest, Value cast) {
  const Dim blocks = NestKernel(thread, nest, cast).Emit();
  // Hoisting evaluates loads before the loops, so nothing may run if one of them is empty.
  return Select(Product(ExtentsOf(nest.variables)) > 0, blocks, 0);
}

}  // namespace limber
