#include "compiler/codegen/loop_nest.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "compiler/codegen/legalize.h"
#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

// A reduction this short would leave most lanes idle.
constexpr int64_t kMinLanesWorthReducing = 8;
// A shorter loop would not fill the widest vector.
constexpr int64_t kMinSplitLength = 16;

LoopNest Substituted(LoopNest nest, const Shape& variables, const Shape& values) {
  for (Expr* expr : {&nest.guard, &nest.offset, &nest.element}) {
    *expr = Substitute(*expr, variables, ToIndex(values));
  }
  return nest;
}

std::vector<Dim> Divisions(Expr expr) {
  std::vector<Dim> divisions;
  ForEachPart(expr, [&](Expr part) {
    ForEachIndexedAtom(part.size().value_or(0), [&](Dim atom) {
      const bool divides = atom.Is(ShapeOpcode::kFloorDivide) || atom.Is(ShapeOpcode::kModulo);
      if (divides && std::ranges::count(divisions, atom) == 0) divisions.push_back(atom);
    });
  });
  return divisions;
}

// Two loops are one if `inner` = merged - outer * extent leaves no trace of `outer`.
std::pair<Dim, Dim> MergedVariable(Dim outer, Dim inner) {
  const Dim merged = Dim::FreshIndex(outer.extent() * inner.extent());
  return {merged, merged - outer * inner.extent()};
}

void MergeLoops(LoopNest& nest) {
  for (int axis = nest.variables.rank() - 1; axis > 0; --axis) {
    const Dim outer = nest.variables[axis - 1];
    const auto [merged, inner] = MergedVariable(outer, nest.variables[axis]);
    LoopNest trial = Substituted(nest, {nest.variables[axis]}, {inner});
    if (trial.element.DependsOn(outer) || trial.offset.DependsOn(outer)) continue;
    trial.variables = nest.variables.Without(axis).With(axis - 1, merged);
    nest = std::move(trial);
  }
}

Expr MergeReductions(Expr outer) {
  if (outer.op() != Op::kReduce) return outer;
  const Expr inner = outer.operand(0);
  if (inner.op() != Op::kReduce || inner.combine() != outer.combine()) return outer;
  const auto [merged, position] = MergedVariable(outer.variable(), inner.variable());
  const Expr body = Substitute(inner.operand(0), {inner.variable()}, {position});
  return body.DependsOn(outer.variable()) ? outer : ReduceOver(outer.combine(), merged, body);
}

// Replaces a loop whose variable is divided by two loops, over quotient and remainder.
bool SplitALoop(LoopNest& nest) {
  const std::vector<Dim> divisions = Divisions(nest.element);
  // A transposition needs its innermost loop long.
  const int splittable = nest.variables.rank() - (FindTransposition(nest) ? 1 : 0);
  for (Dim division : divisions) {
    const Dim divisor = division.operands()[1];
    for (int axis = 0; axis < splittable && divisor.indices().empty(); ++axis) {
      const Dim variable = nest.variables[axis];
      const std::optional<Dim> quotient = DivideExactly(variable.extent(), divisor);
      if (Slope(division.operands()[0], variable) != 1 || !quotient || *quotient == 1) continue;
      const Dim outer = Dim::FreshIndex(*quotient);
      const Dim inner = Dim::FreshIndex(divisor);
      LoopNest trial = Substituted(nest, {variable}, {outer * divisor + inner});
      if (Divisions(trial.element).size() >= divisions.size()) continue;
      trial.variables = nest.variables.With(axis, inner).Inserting(axis, outer);
      nest = std::move(trial);
      return true;
    }
  }
  return false;
}

// The n of a test `variable < n`, if it is fixed.
std::optional<int64_t> FixedBound(Expr test, Dim variable) {
  const std::optional<Dim> size = test.size();
  if (!size || !size->Is(ShapeOpcode::kLess) || size->operands()[0] != variable)
    return std::nullopt;
  return size->operands()[1].constant();
}

// Where the innermost loop crosses the parts of a concatenation, as in rotary embeddings, cuts it
// into runs that each lie in one part. All lanes then take one branch, and load without masks.
void SplitAtBranches(LoopNest& nest) {
  if (nest.variables.empty() || nest.element.Contains(Op::kReduce)) return;
  const Dim variable = nest.variables[-1];
  const int64_t extent = variable.extent().constant().value_or(0);
  int64_t run = extent;
  ForEachPart(nest.element, [&](Expr part) {
    if (part.op() == Op::kIf && part.operand(0).DependsOn(variable))
      run = std::gcd(run, FixedBound(part.operand(0), variable).value_or(1));
  });
  if (run >= extent || run < kMinSplitLength) return;
  const Dim outer = Dim::FreshIndex(extent / run);
  const Dim inner = Dim::FreshIndex(run);
  nest.element = Rewrite(nest.element, [&](Expr part) {
    if (part.op() != Op::kIf || !part.operand(0).DependsOn(variable)) return part;
    const std::optional<int64_t> bound = FixedBound(part.operand(0), variable);
    return bound ? If(outer < Dim(*bound / run), part.operand(1), part.operand(2)) : part;
  });
  nest = Substituted(nest, {variable}, {outer * run + inner});
  nest.variables = nest.variables.With(-1, outer).Then({inner});
}

Shape Loops(const Shape& domain) {
  Shape variables = LoopVariables(domain);
  std::erase(variables, Dim(0));
  return variables;
}

// Whether each trip of the innermost loop keeps to its own column of the result.
bool ColumnsAreIndependent(const primitive::Update& update, Value result, Dim innermost) {
  auto in_own_column = [&](const Index& at) {
    auto moves = [&](Expr index) { return index.DependsOn(innermost); };
    return !at.empty() && at[-1] == update.position[-1] && Stride(at[-1], innermost) == Expr(1) &&
           std::ranges::none_of(at.Before(-1), moves);
  };
  bool independent = in_own_column(update.position);
  for (Expr expr : update.position.Then({update.guard, update.element})) {
    for (Expr load : Loads(expr))
      independent &= load.tensor() != result || in_own_column(IndexOf(load));
  }
  return independent;
}

// Whether an axis of the result follows `variable` alone, wherever it is read or written.
bool IsIndependent(const primitive::Update& update, Value result, Dim variable) {
  for (int axis = 0; axis < update.position.rank(); ++axis) {
    const Expr index = update.position[axis];
    const std::optional<Expr> stride =
        index.indices().size() == 1 ? Stride(index, variable) : std::nullopt;
    bool owns_axis = stride && stride->size() && Ne(*stride->size(), 0).proved();
    for (Expr expr : update.position.Then({update.guard, update.element})) {
      for (Expr load : Loads(expr))
        owns_axis &= load.tensor() != result || load.operand(axis) == index;
    }
    if (owns_axis) return true;
  }
  return false;
}

int CountAdjacentLoads(Expr expr, Dim variable) {
  return static_cast<int>(std::ranges::count_if(
      Loads(expr), [&](Expr load) { return Stride(load.operand(0), variable) == Expr(1); }));
}

void CollectCertainParts(Expr expr, absl::flat_hash_set<Expr>& seen, std::vector<Expr>& parts) {
  if (!seen.insert(expr).second) return;
  const size_t certain = expr.op() == Op::kReduce ? 0
                         : expr.op() == Op::kIf   ? 1
                                                  : expr.operands().size();
  for (Expr operand : expr.operands().first(certain)) CollectCertainParts(operand, seen, parts);
  parts.push_back(expr);
}

bool JumpsAlong(Expr offset, Dim variable) {
  const std::optional<Expr> stride = Stride(offset, variable);
  if (!stride || !stride->size()) return true;
  const Range range = stride->size()->range();
  return range.low < -kMostShuffledStride || range.high > kMostShuffledStride;
}

Dim Trips(absl::Span<const Dim> variables) {
  Dim trips = 1;
  for (Dim variable : variables) trips = MultiplySaturating(trips, variable.extent());
  return trips;
}

}  // namespace

Value FlatBuffers::Flat(Value tensor) {
  Value& flat = flats_[tensor];
  if (!flat) {
    flat = Value(Type{tensor.dtype(), {tensor.count()}});
    originals_.emplace(flat, tensor);
  }
  return flat;
}

Expr FlatBuffers::Lower(Expr expr) {
  return Rewrite(expr, [&](Expr part) {
    if (part.op() != Op::kLoad || originals_.contains(part.tensor())) return part;
    return Flat(part.tensor())[{Flatten(IndexOf(part), part.tensor().shape())}];
  });
}

static LoopNest LowerGenerate(const primitive::Generate& generate, Value result,
                              FlatBuffers& buffers) {
  LoopNest nest{.variables = Loops(result.shape()),
                .target = buffers.Flat(result),
                .offset = Flatten(LoopIndex(result.shape()), result.shape()),
                .element = Rewrite(buffers.Lower(generate.element), MergeReductions)};
  do {
    MergeLoops(nest);
  } while (SplitALoop(nest));
  SplitAtBranches(nest);

  Shape extents;
  for (Dim variable : nest.variables) extents.push_back(variable.extent());
  nest = Substituted(nest, nest.variables, LoopVariables(extents));
  nest.variables = Loops(extents);
  nest.element = Legalize(nest.element);
  return nest;
}

static LoopNest LowerUpdate(const primitive::Update& update, Value result, FlatBuffers& buffers) {
  const Shape variables = Loops(update.domain);
  Shape independent = variables;
  std::erase_if(independent,
                [&](Dim variable) { return !IsIndependent(update, result, variable); });
  return {.variables = variables,
          .guard = Legalize(buffers.Lower(update.guard)),
          .target = buffers.Flat(result),
          .offset = Legalize(buffers.Lower(Flatten(update.position, result.shape()))),
          .element = Legalize(buffers.Lower(update.element)),
          .sequential = true,
          .innermost_is_parallel =
              !variables.empty() && ColumnsAreIndependent(update, result, variables[-1]),
          .independent = independent};
}

LoopNest LowerNode(const Node& node, FlatBuffers& buffers) {
  if (const auto* update = node.As<primitive::Update>())
    return LowerUpdate(*update, node.result(), buffers);
  return LowerGenerate(*node.As<primitive::Generate>(), node.result(), buffers);
}

LoopNest LowerHook(const primitive::Call::Hook& hook, FlatBuffers& buffers) {
  return {.variables = LoopVariables(hook.domain),
          .target = hook.target ? buffers.Flat(hook.target) : Value(),
          .offset = Flatten(LoopIndex(hook.domain), hook.domain),
          .element = Legalize(buffers.Lower(hook.element))};
}

std::optional<Expr> Stride(Expr offset, Dim variable) {
  if (!offset.DependsOn(variable)) return Dim(0);
  if (const std::optional<Dim> size = offset.size()) return Slope(*size, variable);
  if (offset.op() != Op::kAdd && offset.op() != Op::kSubtract && offset.op() != Op::kMultiply) {
    return std::nullopt;
  }
  const Expr a = offset.operand(0);
  const Expr b = offset.operand(1);
  const std::optional<Expr> a_stride = Stride(a, variable);
  const std::optional<Expr> b_stride = a_stride ? Stride(b, variable) : std::nullopt;
  if (!a_stride || !b_stride) return std::nullopt;
  if (offset.op() != Op::kMultiply) return Apply(offset.op(), {*a_stride, *b_stride});
  if (!a.DependsOn(variable)) return a * *b_stride;
  return b.DependsOn(variable) ? std::nullopt : std::optional(*a_stride * b);
}

std::optional<int64_t> FixedStride(Expr offset, Dim variable) {
  const std::optional<Expr> stride = Stride(offset, variable);
  return stride && stride->size() ? stride->size()->constant() : std::nullopt;
}

std::vector<Expr> CertainParts(Expr expr) {
  absl::flat_hash_set<Expr> seen;
  std::vector<Expr> parts;
  CollectCertainParts(expr, seen, parts);
  return parts;
}

std::optional<Transposition> FindTransposition(const LoopNest& nest) {
  auto is_short = [](Dim variable) {
    return variable.constant() || (variable.extent() < Transposition::kSquare).proved();
  };
  if (nest.sequential || nest.variables.rank() < 2 || is_short(nest.variables[-1]) ||
      nest.element.Contains(Op::kReduce))
    return std::nullopt;
  std::vector<Expr> jumping = CertainParts(nest.element);
  std::erase_if(jumping, [&](Expr part) {
    return part.op() != Op::kLoad || part.dtype() == DType::kBool ||
           !JumpsAlong(part.operand(0), nest.variables[-1]);
  });
  for (int axis = nest.variables.rank() - 2; axis >= 0; --axis) {
    if (is_short(nest.variables[axis])) continue;
    std::vector<Expr> loads = jumping;
    std::erase_if(
        loads, [&](Expr load) { return FixedStride(load.operand(0), nest.variables[axis]) != 1; });
    if (!loads.empty()) return Transposition{axis, loads};
  }
  return std::nullopt;
}

bool PrefersLanesAlong(Expr expr, Dim variable) {
  // Copying a few scattered elements one by one beats a masked gather and a masked store.
  if (expr.op() == Op::kLoad && (variable.extent() < kMinLanesWorthReducing).proved()) {
    return CountAdjacentLoads(expr, variable) > 0;
  }
  bool prefers = true;
  if (!expr.Contains(Op::kReduce)) return prefers;
  ForEachPart(expr, [&](Expr part) {
    if (part.op() != Op::kReduce || !part.DependsOn(variable)) return;
    const Dim k = part.variable();
    if ((k.extent() < kMinLanesWorthReducing).proved()) return;
    const int along_reduction = CountAdjacentLoads(part, k);
    const bool too_short = (variable.extent() < kMinLanesWorthReducing).proved();
    // The windows of adjacent lanes overlap, so a tap of them all is one load.
    auto slides = [&](Expr load) {
      const int64_t step = FixedStride(load.operand(0), variable).value_or(0);
      return FixedStride(load.operand(0), k) == 1 && 0 < step && step <= kMostShuffledStride;
    };
    if (!too_short && std::ranges::any_of(Loads(part), slides)) return;
    prefers &= along_reduction == 0 ||
               (!too_short && along_reduction <= CountAdjacentLoads(part, variable));
  });
  return prefers;
}

Dim Work(const LoopNest& nest) {
  auto weight = [](Expr expr) { return Cost(expr) + Loads(expr).size() + 1; };
  Dim work = MultiplySaturating(Trips(nest.variables), weight(nest.element));
  ForEachPart(nest.element, [&](Expr part) {
    if (part.op() != Op::kReduce) return;
    const Dim trips = MultiplySaturating(Trips(part.indices()), part.variable().extent());
    work = AddSaturating(work, MultiplySaturating(trips, weight(part)));
  });
  return work;
}

}  // namespace limber
