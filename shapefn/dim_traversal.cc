// Taking Dims apart, rewriting them and evaluating them.

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "shapefn/dim_node.h"

namespace limber {
namespace {

using enum ShapeOpcode;

bool IsVariable(Dim dim) {
  return dim.kind() == Dim::Kind::kSymbol || dim.kind() == Dim::Kind::kIndex;
}

// Rebuilds the parts that depend on loop variables, from the inside out.
class Rewriter {
 public:
  // `rewrite` is given an atom and its rewritten operands.
  using AtomRewrite = absl::FunctionRef<Dim(Dim atom, absl::Span<const Dim> operands)>;
  explicit Rewriter(AtomRewrite rewrite) : rewrite_(rewrite) {}

  Dim operator()(Dim dim) {
    if (dim.indices().empty()) return dim;
    if (dim.kind() == Dim::Kind::kIndex) return rewrite_(dim, {});
    if (auto found = done_.find(dim); found != done_.end()) return found->second;
    Dim result = dim.constant_term();
    if (dim.kind() == Dim::Kind::kPolynomial) {
      for (const Term& term : dim.terms()) {
        Dim product = term.coefficient;
        for (Dim factor : term.factors) product *= (*this)(factor);
        result += product;
      }
    } else {
      std::vector<Dim> operands;
      for (Dim operand : dim.operands()) operands.push_back((*this)(operand));
      result = rewrite_(dim, operands);
    }
    return done_[dim] = result;
  }

 private:
  AtomRewrite rewrite_;
  absl::flat_hash_map<Dim, Dim> done_;
};

void ForEachAtom(Dim dim, absl::FunctionRef<bool(Dim)> enter, absl::FunctionRef<void(Dim)> visit,
                 absl::flat_hash_set<Dim>& seen) {
  for (const Term& term : dim.terms()) {
    for (Dim atom : term.factors) {
      if (!enter(atom) || !seen.insert(atom).second) continue;
      if (!IsVariable(atom)) {
        for (Dim operand : atom.operands()) ForEachAtom(operand, enter, visit, seen);
      }
      visit(atom);
    }
  }
}

int CountDivisions(Dim dim) {
  int count = 0;
  ForEachIndexedAtom(dim, [&](Dim atom) { count += atom.Is(kFloorDivide) || atom.Is(kModulo); });
  return count;
}

// a / b, with (x / c) / b written as x / (c * b).
Dim FlatQuotient(Dim a, Dim b) {
  const bool nests = a.Is(kFloorDivide) && a.operands()[1].range().low >= 0 && b.range().low >= 0;
  return nests ? a.operands()[0] / (a.operands()[1] * b) : a / b;
}

std::optional<int64_t> Evaluate(Dim dim, absl::FunctionRef<int64_t(Dim)> value_of,
                                absl::flat_hash_map<Dim, int64_t>& known) {
  if (IsVariable(dim)) return value_of(dim);
  if (dim.kind() == Dim::Kind::kPolynomial) {
    std::optional<int64_t> sum = dim.constant_term();
    for (const Term& term : dim.terms()) {
      std::optional<int64_t> product = term.coefficient;
      for (Dim factor : term.factors) {
        const std::optional<int64_t> value = Evaluate(factor, value_of, known);
        product = product && value ? Evaluate(kMultiply, *product, *value) : std::nullopt;
      }
      sum = sum && product ? Evaluate(kAdd, *sum, *product) : std::nullopt;
    }
    return sum;
  }
  if (auto found = known.find(dim); found != known.end()) return found->second;
  const DimStep step = Decompose(dim);
  int64_t values[3] = {};
  for (size_t i = 0; i < step.operands.size(); ++i) {
    const std::optional<int64_t> value = Evaluate(step.operands[i], value_of, known);
    if (!value) return std::nullopt;
    values[i] = *value;
  }
  const std::optional<int64_t> result = Evaluate(step.opcode, values[0], values[1], values[2]);
  if (result) known[dim] = *result;
  return result;
}

}  // namespace

DimStep Decompose(Dim dim) {
  std::vector<Dim> operands(dim.operands().begin(), dim.operands().end());
  if (dim.kind() == Dim::Kind::kOperation) return {dim.opcode(), operands};
  if (dim.kind() == Dim::Kind::kBroadcast) {
    const Dim last = operands.back();
    operands.pop_back();
    const Dim others = operands.size() == 1 ? operands[0] : MakeBroadcast(operands);
    return {kSelect, {MakeOperation(kEqual, {last, 1}), others, last}};
  }
  // What depends on the innermost loop is added last, so that the rest can leave that loop.
  auto depth = [](Dim part) {
    int deepest = -1;
    for (Dim index : part.indices()) deepest = std::max(deepest, index.index_number());
    return deepest;
  };
  std::vector<Term> terms(dim.terms().begin(), dim.terms().end());
  if (terms.size() > 1 || dim.constant_term() != 0) {
    // Among equals it is the last, which is the newest, so that sums which grow by a term share all
    // the rest.
    const auto last = std::ranges::max_element(terms, {}, [&](const Term& term) {
      int deepest = -1;
      for (Dim factor : term.factors) deepest = std::max(deepest, depth(factor));
      return std::tuple(deepest, term.coefficient < 0, &term);
    });
    const Term term = std::move(*last);
    terms.erase(last);
    const Dim others = MakePolynomial(dim.constant_term(), std::move(terms)).value_or(0);
    if (term.coefficient == -1) return {kSubtract, {others, Term{1, term.factors}.dim()}};
    return {kAdd, {others, term.dim()}};
  }
  Term& term = terms[0];
  const auto last = std::ranges::max_element(term.factors, {}, depth);
  const Dim factor = *last;
  term.factors.erase(last);
  return {kMultiply, {term.dim(), factor}};
}

Dim Apply(ShapeOpcode opcode, absl::Span<const Dim> operands) {
  const Dim a = operands[0];
  const Dim b = operands[1];
  switch (opcode) {
    case kAdd: return a + b;
    case kSubtract: return a - b;
    case kMultiply: return a * b;
    case kFloorDivide: return a / b;
    case kModulo: return a % b;
    case kMinimum: return Min(a, b);
    case kMaximum: return Max(a, b);
    case kLess: return (a < b).value();
    case kEqual: return Eq(a, b).value();
    case kSelect: return Select(Condition(a), b, operands[2]);
    case kAddSaturating: return AddSaturating(a, b);
    case kMultiplySaturating: return MultiplySaturating(a, b);
    case kRequire: break;
  }
  return a;
}

Dim ReplaceIndices(Dim dim, absl::FunctionRef<Dim(Dim)> replacement) {
  auto rewrite = [&](Dim atom, absl::Span<const Dim> operands) {
    return operands.empty() ? replacement(atom) : Apply(atom.opcode(), operands);
  };
  return Rewriter(rewrite)(dim);
}

Dim Recombine(Dim dim) {
  const int divisions = CountDivisions(dim);
  if (divisions < 2) return dim;
  auto rewrite = [](Dim atom, absl::Span<const Dim> operands) {
    if (operands.empty()) return atom;
    if (atom.Is(kFloorDivide)) return FlatQuotient(operands[0], operands[1]);
    if (atom.Is(kModulo)) return operands[0] - operands[1] * FlatQuotient(operands[0], operands[1]);
    return Apply(atom.opcode(), operands);
  };
  const Dim recombined = Rewriter(rewrite)(dim);
  return CountDivisions(recombined) < divisions ? recombined : dim;
}

void ForEachIndexedAtom(Dim dim, absl::FunctionRef<void(Dim)> visit) {
  absl::flat_hash_set<Dim> seen;
  ForEachAtom(dim, [](Dim atom) { return !atom.indices().empty(); }, visit, seen);
}

std::vector<Dim> Symbols(Dim dim) {
  std::vector<Dim> symbols;
  absl::flat_hash_set<Dim> seen;
  auto collect = [&](Dim atom) {
    if (atom.kind() == Dim::Kind::kSymbol) symbols.push_back(atom);
  };
  ForEachAtom(dim, [](Dim) { return true; }, collect, seen);
  return symbols;
}

std::optional<int64_t> Evaluate(Dim dim, absl::FunctionRef<int64_t(Dim)> value_of) {
  absl::flat_hash_map<Dim, int64_t> known;
  return Evaluate(dim, value_of, known);
}

}  // namespace limber
