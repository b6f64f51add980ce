// Sums, products and quotients in canonical form.

#include <algorithm>
#include <iterator>
#include <numeric>

#include "shapefn/dim_node.h"

namespace limber {
namespace {

using enum ShapeOpcode;

// Past these, a sum or product is kept as an atom, so that no model can make the algebra explode.
constexpr size_t kMaxTerms = 256;
constexpr size_t kMaxDegree = 64;
// So is a plain sum of this many sizes, which keeps each step of a chain of Concats as cheap as the
// first.
constexpr size_t kMaxSummedSizes = 32;

std::vector<Term> AllTerms(Dim dim) {
  std::vector<Term> terms(dim.terms().begin(), dim.terms().end());
  if (dim.constant_term() != 0) terms.push_back({dim.constant_term(), {}});
  return terms;
}

size_t Degree(Dim dim) { return dim.terms().empty() ? 0 : dim.terms()[0].factors.size(); }

std::optional<Dim> AddMultiple(Dim a, int64_t multiple, Dim b) {
  if (a.terms().size() + b.terms().size() > 2 * kMaxTerms) return std::nullopt;
  std::vector<Term> terms = AllTerms(a);
  for (Term& term : AllTerms(b)) {
    if (__builtin_mul_overflow(term.coefficient, multiple, &term.coefficient)) return std::nullopt;
    terms.push_back(std::move(term));
  }
  return MakePolynomial(0, std::move(terms));
}

std::optional<Dim> Expand(Dim a, Dim b) {
  if (a.terms().size() * b.terms().size() > kMaxTerms || Degree(a) + Degree(b) > kMaxDegree) {
    return std::nullopt;
  }
  std::vector<Term> products;
  const std::vector<Term> b_terms = AllTerms(b);
  for (const Term& x : AllTerms(a)) {
    for (const Term& y : b_terms) {
      Term& product = products.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &product.coefficient)) {
        return std::nullopt;
      }
      std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors), AtomBefore);
    }
  }
  return MakePolynomial(0, std::move(products));
}

std::optional<Term> DivideTerm(const Term& a, const Term& b) {
  const std::optional<int64_t> coefficient = Evaluate(kFloorDivide, a.coefficient, b.coefficient);
  if (!coefficient || a.coefficient % b.coefficient != 0 ||
      !std::ranges::includes(a.factors, b.factors, AtomBefore)) {
    return std::nullopt;
  }
  Term quotient{*coefficient, {}};
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(quotient.factors),
                              AtomBefore);
  return quotient;
}

// Some q and r with a = q * b + r, where b's leading term divides no term of r.
std::pair<Dim, Dim> LongDivide(Dim a, Dim b) {
  if (b == 0) return {0, a};
  const Term leading = AllTerms(b)[0];
  Dim quotient = 0;
  for (size_t step = 0; step < kMaxTerms; ++step) {
    std::vector<Term> multiples;
    for (const Term& term : AllTerms(a)) {
      if (std::optional<Term> multiple = DivideTerm(term, leading)) {
        multiples.push_back(*std::move(multiple));
        if (AllTerms(b).size() > 1) break;  // Subtracting it changes the lesser terms.
      }
    }
    if (multiples.empty()) break;
    const Dim multiple = MakePolynomial(0, std::move(multiples)).value_or(0);
    const std::optional<Dim> product = Expand(multiple, b);
    const std::optional<Dim> rest = product ? AddMultiple(a, -1, *product) : std::nullopt;
    if (!rest) break;
    quotient += multiple;
    a = *rest;
  }
  return {quotient, a};
}

bool ProveBelow(Dim value, Dim limit) { return ProveAtMost(0, value) && ProveLess(value, limit); }

struct Division {
  Dim quotient;
  Dim remainder;
};

Division Divide(Dim a, Dim b);

// (g * x + r) / (g * y) is x / y when r is in [0, g).
std::optional<Division> CancelCommonFactor(Dim a, int64_t b) {
  std::vector<int64_t> tried;
  for (const Term& term : a.terms()) {
    const int64_t factor = std::gcd(term.coefficient % b, b);
    if (factor == 1 || std::ranges::count(tried, factor) != 0) continue;
    tried.push_back(factor);
    auto [x, r] = LongDivide(a - a.constant_term(), factor);
    x += a.constant_term() / factor;
    r += a.constant_term() % factor;
    if (factor < b && ProveBelow(r, factor)) {
      const Division inner = Divide(x, b / factor);
      return Division{inner.quotient, inner.remainder * factor + r};
    }
  }
  return std::nullopt;
}

// `a` has no term that `b` divides, and its constant is in [0, b).
Division DivideByConstant(Dim a, int64_t b) {
  const Range range = a.range();
  if (range.low > Range::kLowest && range.high < Range::kHighest) {
    const Dim quotient = Dim(range.low) / b;
    if (quotient == Dim(range.high) / b) return {quotient, a - quotient * b};
  }
  if (std::optional<Division> cancelled = CancelCommonFactor(a, b)) return *cancelled;
  const Dim remainder = MakeOperation(kModulo, {a, b});
  // (x / c + k) / b is (x + k * c) / (c * b), which keeps a deep network's image sizes shallow.
  const Dim inner = a - a.constant_term();
  if (inner.Is(kFloorDivide)) {
    const int64_t c = inner.operands()[1].constant().value_or(0);
    if (c > 0 && c < (1 << 20) && b < (1 << 20)) {
      return {(inner.operands()[0] + a.constant_term() * c) / (c * b), remainder};
    }
  }
  return {MakeOperation(kFloorDivide, {a, b}), remainder};
}

Division Divide(Dim a, Dim b) {
  auto unsimplified = [&](Dim x) {
    return Division{MakeOperation(kFloorDivide, {x, b}), MakeOperation(kModulo, {x, b})};
  };
  if (b == 0) return {0, a};
  if (a.constant() && b.constant()) {
    const int64_t x = a.constant_term();
    const int64_t y = b.constant_term();
    const std::optional<int64_t> quotient = Evaluate(kFloorDivide, x, y);
    return {quotient ? *quotient : unsimplified(a).quotient, Evaluate(kModulo, x, y).value_or(0)};
  }
  if (ProveBelow(a, b)) return {0, a};
  const auto [whole, rest] = LongDivide(a, b);
  if (rest == 0 || ProveBelow(rest, b)) return {whole, rest};
  if (b.constant() > 0) {
    const Division constant = Divide(rest.constant_term(), b);
    const Dim variable = rest - rest.constant_term();
    const Division part = variable == 0
                              ? Division{0, constant.remainder}
                              : DivideByConstant(variable + constant.remainder, b.constant_term());
    return {whole + constant.quotient + part.quotient, part.remainder};
  }
  if (AllTerms(b).size() > 1) return unsimplified(a);
  const Division part = unsimplified(rest);
  return {whole + part.quotient, part.remainder};
}

Dim Saturating(ShapeOpcode opcode, Dim a, Dim b) {
  if (a.constant() && b.constant()) {
    return Evaluate(opcode, a.constant_term(), b.constant_term()).value_or(0);
  }
  if (a.constant() || (!b.constant() && b.id() < a.id())) std::swap(a, b);
  if (b == (opcode == kAddSaturating ? 0 : 1)) return a;
  return b == 0 ? b : MakeOperation(opcode, {a, b});
}

}  // namespace

Dim operator+(Dim a, Dim b) {
  if (a == 0 || b == 0) return a == 0 ? b : a;
  const std::optional<Dim> sum = AddMultiple(a, 1, b);
  const bool is_long =
      sum && sum->terms().size() > kMaxSummedSizes && Degree(*sum) == 1 && sum->indices().empty();
  return sum && !is_long ? *sum : MakeOperation(kAdd, {a, b});
}

Dim operator-(Dim a, Dim b) {
  if (b == 0 || a == b) return b == 0 ? a : 0;
  const std::optional<Dim> difference = AddMultiple(a, -1, b);
  return difference ? *difference : MakeOperation(kSubtract, {a, b});
}

Dim operator-(Dim a) { return Dim(0) - a; }

Dim operator*(Dim a, Dim b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const std::optional<Dim> product = Expand(a, b);
  return product ? *product : MakeOperation(kMultiply, {a, b});
}

Dim operator/(Dim a, Dim b) { return Divide(a, b).quotient; }
Dim operator%(Dim a, Dim b) { return Divide(a, b).remainder; }

Dim CeilDivide(Dim a, Dim b) {
  const std::optional<Dim> exact = DivideExactly(a, b);
  // Not (a + b - 1) / b, which overflows on a huge step.
  return exact ? *exact : (a - 1) / b + 1;
}

Dim AddSaturating(Dim a, Dim b) { return Saturating(kAddSaturating, a, b); }
Dim MultiplySaturating(Dim a, Dim b) { return Saturating(kMultiplySaturating, a, b); }

Dim Product(absl::Span<const Dim> factors) {
  if (std::ranges::count(factors, Dim(0)) != 0) return 0;
  return std::accumulate(factors.begin(), factors.end(), Dim(1), std::multiplies());
}

std::optional<Dim> DivideExactly(Dim a, Dim b) {
  const auto [quotient, rest] = LongDivide(a, b);
  return rest == 0 && b != 0 ? std::optional(quotient) : std::nullopt;
}

std::optional<Dim> Coefficient(Dim dim, Dim atom) {
  std::vector<Term> terms;
  for (Term term : dim.terms()) {
    const size_t power = std::erase(term.factors, atom);
    if (power > 1) return std::nullopt;
    if (power == 1) terms.push_back(std::move(term));
  }
  return MakePolynomial(0, std::move(terms));
}

std::optional<Dim> Slope(Dim dim, Dim index) {
  if (!dim.DependsOn(index)) return 0;
  for (const Term& term : dim.terms()) {
    for (Dim factor : term.factors) {
      if (factor != index && factor.DependsOn(index)) return std::nullopt;
    }
  }
  return Coefficient(dim, index);
}

}  // namespace limber
