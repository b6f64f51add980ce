#include "compiler/import/torch/equations.h"

#include <algorithm>

namespace limber::torch_import {
namespace {

bool Mentions(Dim dim, Dim symbol) { return std::ranges::count(Symbols(dim), symbol) != 0; }

}  // namespace

Dim Solution::ApplyTo(Dim dim) const {
  if (dim == symbol) return value;
  if (!Mentions(dim, symbol)) return dim;
  DimStep step = Decompose(dim);
  for (Dim& operand : step.operands) operand = ApplyTo(operand);
  return Apply(step.opcode, step.operands);
}

std::optional<Solution> Solve(Dim difference) {
  std::optional<Solution> best;
  for (const Term& term : difference.terms()) {
    const Dim symbol = term.factors[0];
    if (term.factors.size() != 1 || symbol.kind() != Dim::Kind::kSymbol) continue;
    const std::optional<Dim> value = DivideExactly(term.dim() - difference, term.coefficient);
    if (!value || Mentions(*value, symbol) || !(*value >= 0).proved()) continue;
    if (!best || symbol.id() > best->symbol.id()) best = {symbol, *value};
  }
  return best;
}

}  // namespace limber::torch_import
