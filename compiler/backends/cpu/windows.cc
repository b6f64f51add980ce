#include "compiler/backends/cpu/windows.h"

#include <algorithm>

#include "compiler/codegen/conditions.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

constexpr int64_t kLongestUnrolled = 7;
constexpr size_t kMostUnrolledLoads = 32;
constexpr int kMostUnrolledCost = 96;

Expr Unrolled(Expr reduce, int64_t taps) {
  const Op combine = reduce.combine();
  const Expr term = reduce.operand(0);
  auto at = [&](Expr part, int64_t k) { return Substitute(part, {reduce.variable()}, {k}); };
  const bool is_sum = combine == Op::kAdd && IsFloat(reduce.dtype());
  // A sum starts from 0, so that it is never -0.
  Expr total = is_sum ? Expr(Identity(combine, reduce.dtype())) : at(term, 0);
  for (int64_t k = is_sum ? 0 : 1; k < taps; ++k) {
    total = is_sum && term.op() == Op::kMultiply
                ? MultiplyAdd(at(term.operand(0), k), at(term.operand(1), k), total)
                : Apply(combine, {total, at(term, k)});
  }
  return total;
}

// The least slack of a test at the start of the innermost loop, over the reductions around it.
std::optional<Expr> LeastSlack(Expr slack, const Shape& loops) {
  slack = Substitute(slack, {loops[-1]}, {Dim(0)});
  for (Dim variable : Shape(slack.indices().begin(), slack.indices().end())) {
    if (std::ranges::count(loops, variable) != 0) continue;
    const std::optional<int64_t> slope = FixedStride(slack, variable);
    if (!slope) return std::nullopt;
    slack = Substitute(slack, {variable}, {*slope > 0 ? 0 : variable.extent() - 1});
  }
  return slack;
}

}  // namespace

Expr UnrollWindows(Expr element, Dim variable) {
  return Rewrite(element, [&](Expr part) {
    if (part.op() != Op::kReduce || !part.DependsOn(variable)) return part;
    const Expr term = part.operand(0);
    const int64_t taps = part.variable().extent().constant().value_or(Range::kHighest);
    const bool is_short = taps <= kLongestUnrolled && !term.Contains(Op::kReduce) &&
                          taps * Loads(term).size() <= kMostUnrolledLoads &&
                          taps * Cost(term) <= kMostUnrolledCost;
    return is_short ? Unrolled(part, taps) : part;
  });
}

std::optional<Interior> InteriorOf(const LoopNest& nest) {
  const Dim variable = nest.variables[-1];
  Interior interior = {.first = Dim(0), .end = variable.extent()};
  // Returns whether the interior can be kept to where `test` holds.
  auto narrow = [&](Expr test, bool may_load) {
    const std::optional<LinearTest> linear = AsLinearTest(test, variable);
    if (!linear || !(may_load || linear->slack.size())) return false;
    const std::optional<Expr> slack = LeastSlack(linear->slack, nest.variables);
    if (!slack) return false;
    if (linear->slope > 0) {
      interior.first = Max(interior.first, -FloorDivide(*slack, linear->slope));
    } else {
      interior.end = Min(interior.end, FloorDivide(*slack, -linear->slope) + 1);
    }
    return true;
  };
  interior.element = Rewrite(nest.element, [&](Expr part) {
    if (part.op() != Op::kIf || !part.operand(0).DependsOn(variable)) return part;
    const bool is_outermost =
        nest.element.op() == Op::kIf && part.operand(0) == nest.element.operand(0);
    Expr rest = Condition(true);
    for (Expr test : Conjuncts(part.operand(0))) {
      if (!narrow(test, /*may_load=*/is_outermost)) rest = rest && test;
    }
    return If(rest, part.operand(1), part.operand(2));
  });
  const bool is_narrowed =
      interior.first != Expr(Dim(0)) || interior.end != Expr(variable.extent());
  const std::optional<Dim> length = (interior.end - interior.first).size();
  if (!is_narrowed || (length && (*length < Transposition::kSquare).proved())) return std::nullopt;
  return interior;
}

std::optional<Dim> SeamOf(Expr element, Dim variable) {
  if (element.op() != Op::kIf || !element.operand(2).Contains(Op::kLoad)) return std::nullopt;
  const std::optional<LinearTest> test = AsLinearTest(element.operand(0), variable);
  if (!test || test->slope != -1 || !test->slack.size()) return std::nullopt;
  return *test->slack.size() + variable + 1;
}

Expr BranchBeforeMasking(Expr element, Dim variable) {
  return Rewrite(element, [&](Expr part) {
    if (part.op() != Op::kIf || !part.operand(2).constant()) return part;
    Expr shared = Condition(true);
    Expr own = shared;
    for (Expr test : Conjuncts(part.operand(0))) {
      Expr& group = test.DependsOn(variable) ? own : shared;
      group = group && test;
    }
    if (shared.constant() || own.constant()) return part;
    return If(shared, If(own, part.operand(1), part.operand(2)), part.operand(2));
  });
}

}  // namespace limber
