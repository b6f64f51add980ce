// Proofs that one Dim is below another, and the operations that simplify through them.

#include <algorithm>

#include "shapefn/dim_node.h"

namespace limber {
namespace {

using enum ShapeOpcode;

constexpr int kMaxEliminations = 7;

bool ProveNonNegative(Dim dim, int eliminations);

// Proves scale * (x / d) + rest >= 0 by multiplying through by d.
bool ProveThroughQuotient(Dim scale, Dim quotient, Dim rest, int eliminations) {
  const Dim x = quotient.operands()[0];
  const Dim d = quotient.operands()[1];
  // A loop variable's divisor is an extent, so where it is 0 there is nothing to index.
  if (d.range().low < (x.indices().empty() ? 1 : 0)) return false;
  if (scale == 1) return ProveNonNegative(x + rest * d, eliminations);
  if (scale == -1) return ProveNonNegative((rest + 1) * d - 1 - x, eliminations);
  const Dim bound = scale.range().low >= 0 ? x - d + 1 : x;
  return ProveNonNegative(scale * bound + rest * d, eliminations);
}

// Replaces the newest atom by the bound that makes `dim` least. An atom's bounds are older than it,
// so what they share with the rest of `dim` gets the chance to cancel.
bool ProveNonNegative(Dim dim, int eliminations) {
  if (dim.range().low >= 0) return true;
  if (dim.range().high < 0 || eliminations-- == 0) return false;
  std::optional<Dim> newest;
  for (const Term& term : dim.terms()) {
    for (Dim factor : term.factors) {
      if (factor.kind() != Dim::Kind::kSymbol && (!newest || factor.id() > newest->id())) {
        newest = factor;
      }
    }
  }
  if (!newest) return false;
  const Dim atom = *newest;
  const std::optional<Dim> scale = Coefficient(dim, atom);
  if (!scale || (scale->range().low < 0 && scale->range().high > 0)) return false;
  const bool lower = scale->range().low >= 0;
  const Dim rest = dim - *scale * atom;
  auto holds_at = [&](Dim bound) { return ProveNonNegative(*scale * bound + rest, eliminations); };

  const absl::Span<const Dim> operands = atom.operands();
  if (atom.kind() == Dim::Kind::kIndex) return holds_at(lower ? Dim(0) : atom.extent() - 1);
  if (atom.Is(lower ? kMaximum : kMinimum)) return std::ranges::any_of(operands, holds_at);
  if (atom.Is(lower ? kMinimum : kMaximum)) return std::ranges::all_of(operands, holds_at);
  if (atom.Is(kSelect)) return holds_at(operands[1]) && holds_at(operands[2]);
  if (atom.Is(kFloorDivide) && ProveThroughQuotient(*scale, atom, rest, eliminations)) return true;
  if (atom.Is(kModulo) && operands[1].range().low >= (operands[0].indices().empty() ? 1 : 0)) {
    return holds_at(lower ? Dim(0) : operands[1] - 1);
  }
  const int64_t bound = lower ? atom.range().low : atom.range().high;
  return bound != Range::kLowest && bound != Range::kHighest && holds_at(bound);
}

bool ProveNonNegative(Dim dim) {
  std::optional<bool>& proved = dim.node()->proved_non_negative;
  if (!proved) proved = ProveNonNegative(dim, kMaxEliminations);
  return *proved;
}

// Constants go last.
Dim MakeCommutative(ShapeOpcode opcode, Dim a, Dim b) {
  if (a.constant() || (!b.constant() && b.id() < a.id())) std::swap(a, b);
  return MakeOperation(opcode, {a, b});
}

bool IsSmallCount(Dim dim) { return dim.constant() >= 0 && dim.constant() <= INT32_MAX; }

// Whether `part` is min(whole, c) for a positive c, like the first rows of a table of positions. It
// is then 1 whenever `whole` is, so it never decides the size that the two broadcast to.
bool IsCapped(Dim part, Dim whole) {
  return part.Is(kMinimum) && std::ranges::count(part.operands(), whole) == 1 &&
         ProveLess(0, part.operands()[part.operands()[0] == whole ? 1 : 0]);
}

}  // namespace

bool ProveAtMost(Dim a, Dim b) {
  return a.range().high <= b.range().low || ProveNonNegative(b - a);
}
bool ProveLess(Dim a, Dim b) {
  return a.range().high < b.range().low || ProveNonNegative(b - a - 1);
}

Condition operator<(Dim a, Dim b) {
  if (ProveLess(a, b)) return Condition(true);
  if (ProveAtMost(b, a)) return Condition(false);
  return Condition(MakeOperation(kLess, {a, b}));
}

Condition operator<=(Dim a, Dim b) { return !(b < a); }
Condition operator>(Dim a, Dim b) { return b < a; }
Condition operator>=(Dim a, Dim b) { return !(a < b); }

Condition Eq(Dim a, Dim b) {
  if (a == b) return Condition(true);
  if (ProveLess(a, b) || ProveLess(b, a)) return Condition(false);
  if (a.constant()) std::swap(a, b);
  if (a.range().low >= 0 && a.range().high <= 1 && b.constant()) {
    return b == 1 ? Condition(a) : !Condition(a);
  }
  return Condition(MakeCommutative(kEqual, a, b));
}

Condition Ne(Dim a, Dim b) { return !Eq(a, b); }
Condition operator!(Condition a) { return Condition(1 - a.value()); }

Condition operator&&(Condition a, Condition b) {
  return a.value() == (!b).value() ? Condition(false) : Condition(Min(a.value(), b.value()));
}

Condition operator||(Condition a, Condition b) {
  return a.value() == (!b).value() ? Condition(true) : Condition(Max(a.value(), b.value()));
}

Dim Min(Dim a, Dim b) {
  if (ProveAtMost(a, b)) return a;
  if (ProveAtMost(b, a)) return b;
  if (a.constant()) std::swap(a, b);
  // What is cut from what a cut has left, so that a chain of slices keeps one term.
  for (const Term& term : IsSmallCount(b) ? a.terms() : absl::Span<const Term>()) {
    const Dim cut = -term.dim();
    if (cut.Is(kMinimum) && IsSmallCount(cut.operands()[1]) && a + cut == cut.operands()[0]) {
      return Min(a + cut, cut.operands()[1] + b) - cut;
    }
  }
  return MakeCommutative(kMinimum, a, b);
}

Dim Max(Dim a, Dim b) {
  if (ProveAtMost(b, a)) return a;
  return ProveAtMost(a, b) ? b : MakeCommutative(kMaximum, a, b);
}

Dim Clamp(Dim value, Dim low, Dim high) { return Min(Max(value, low), high); }

Dim Select(Condition condition, Dim if_true, Dim if_false) {
  if (condition.proved() || if_true == if_false) return if_true;
  if (condition.refuted()) return if_false;
  const Dim test = condition.value();
  if (test.constant_term() == 1 && (1 - test).kind() == Dim::Kind::kOperation) {
    return Select(!condition, if_false, if_true);
  }
  if (if_true == 1 && if_false == 0) return test;
  // Where x == y, the sides agree if they differ by a multiple of x - y.
  if (test.Is(kEqual) &&
      DivideExactly(if_true - if_false, test.operands()[0] - test.operands()[1])) {
    return if_false;
  }
  return MakeOperation(kSelect, {test, if_true, if_false});
}

Dim BroadcastSize(Dim a, Dim b) {
  if (a == b || b == 1) return a;
  if (a == 1 || b.constant()) return b;
  if (a.constant() || Ne(a, 1).proved()) return a;
  if (Ne(b, 1).proved()) return b;
  if (IsCapped(b, a) || IsCapped(a, b)) return Max(a, b);
  std::vector<Dim> sizes;
  for (Dim size : {a, b}) {
    if (size.kind() == Dim::Kind::kBroadcast) {
      sizes.insert(sizes.end(), size.operands().begin(), size.operands().end());
    } else {
      sizes.push_back(size);
    }
  }
  std::ranges::sort(sizes, {}, &Dim::id);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  return MakeBroadcast(std::move(sizes));
}

}  // namespace limber
