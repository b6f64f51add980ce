#include "compiler/ops/special_functions.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/ir/model_error.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/arithmetic.h"

namespace limber {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;
using std::numbers::sqrt2;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Expr Wide(Expr x) { return Cast(DType::kFloat64, x); }
Expr IsWhole(Expr x) { return Eq(Floor(x), x); }

// From here on 1 - erf(x) loses too much, and Laplace's continued fraction converges quickly.
constexpr double kErfcTail = 3;

// exp(-x * x) / (sqrt(pi) * erfc(x)), in that tail.
Expr LaplaceFraction(Expr x) {
  Expr fraction = x;
  for (int term = 30; term > 0; --term) fraction = x + 0.5 * term / fraction;
  return fraction;
}

// The y of 0 or more with these erf(y) and erfc(y). Each is the precise one at its own end.
Expr InvertErf(Expr erf, Expr erfc) {
  // Winitzki's approximation is good to two or three digits.
  constexpr double kShape = 0.147;
  const Expr logarithm = Min(Log(erfc * (1 + erf)), 0);
  const Expr offset = 2 / (pi * kShape) + logarithm / 2;
  const Expr guess = Sqrt(Max(Sqrt(Square(offset) - logarithm / kShape) - offset, 0));

  Expr central = guess;  // by Halley's method
  for (int step = 0; step < 2; ++step) {
    const Expr excess = (Erf(central) - erf) * Exp(Square(central)) / (2 * inv_sqrtpi);
    central = central - excess / (1 + central * excess);
  }
  Expr tail = guess;  // by Newton's, on the logarithm of erfc
  for (int step = 0; step < 3; ++step) {
    const Expr fraction = LaplaceFraction(tail);
    tail = tail - (Square(tail) + Log(fraction / inv_sqrtpi) + Log(erfc)) / (2 * fraction);
  }
  return If(guess > kErfcTail, Select(Eq(erfc, 0), kInfinity, tail), central);
}

// The asymptotic series below, which have the Bernoulli numbers B2, B4, ..., are exact to float64
// once a recurrence has raised their argument by this much.
constexpr int kShift = 10;
constexpr double kBernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                 5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

// The sum of B(n) / (divisor(n) * z ^ (n - 2)) for n = 2, 4, ...
Expr BernoulliSeries(Expr z, int (*divisor)(int n)) {
  const Expr ratio = 1 / Square(z);
  Expr sum = Wide(0);
  for (int i = std::size(kBernoulli); i > 0; --i) {
    sum = sum * ratio + kBernoulli[i - 1] / divisor(2 * i);
  }
  return sum;
}

Expr LogGammaOfPositive(Expr x) {
  Expr product = x;
  for (int k = 1; k < kShift; ++k) product = product * (x + k);
  const Expr is_small = x < kShift;
  const Expr z = Select(is_small, x + kShift, x);
  const Expr stirling = (z - 0.5) * (Log(z) - 1) + (std::log(2 * pi) - 1) / 2 +
                        BernoulliSeries(z, [](int n) { return n * (n - 1); }) / z;
  return Select(Eq(x, 1) || Eq(x, 2), 0, stirling - Log(Select(is_small, product, 1)));
}

Expr DigammaOfPositive(Expr x) {
  const Expr z = x + kShift;
  Expr result = Log(z) - 0.5 / z - BernoulliSeries(z, [](int n) { return n; }) / Square(z);
  for (int k = kShift - 1; k >= 0; --k) result = result - 1 / (x + k);
  return result;
}

// By the Euler-Maclaurin formula.
Expr ZetaOfPositive(Expr s, Expr q) {
  const Expr z = q + kShift;
  Expr rest = z / (s - 1) + 0.5;
  Expr derivative = s / z / 2;
  int n = 2;
  for (const double bernoulli : kBernoulli) {
    rest = rest + bernoulli * derivative;
    derivative = derivative * (s + (n - 1)) * (s + n) / (Square(z) * ((n + 1) * (n + 2)));
    n += 2;
  }
  const Expr head = Reduce(Op::kAdd, kShift, [&](Expr k) { return Pow(q + Wide(k), -s); });
  const Expr scale = Pow(z, -s);
  return head + Select(Eq(scale, 0), 0, scale * rest);
}

// Below this the power series of a Bessel function is used, and from it the asymptotic one. There,
// this many terms of either are exact to float64.
constexpr double kBesselTail = 18;
constexpr int kBesselTerms = 36;

Expr BesselSeries(int order, Expr x) {
  const Expr quarter = Square(x) / 4;
  Expr sum = Wide(1);
  for (int k = kBesselTerms; k > 0; --k) sum = 1 + sum * quarter * (1.0 / (k * (k + order)));
  return order == 0 ? sum : sum * x / 2;
}

Expr ScaledBesselTail(int order, Expr x) {
  const Expr reciprocal = 1 / Abs(x);
  Expr sum = Wide(1);
  for (int k = kBesselTerms; k > 0; --k) {
    sum = 1 + sum * reciprocal * (((2 * k - 1) * (2 * k - 1) - 4 * order * order) / (8.0 * k));
  }
  const Expr magnitude = sum * Sqrt(reciprocal / (2 * pi));
  return order == 0 ? magnitude : magnitude * Sign(x);
}

}  // namespace

Expr LogAddExp(Expr a, Expr b) {
  return Select(IsInfinite(a) && Eq(a, b), a, Max(a, b) + Log1p(Exp(-Abs(a - b))));
}

Expr Erfc(Expr x) {
  x = Wide(x);
  return If(x > kErfcTail, Exp(-Square(x)) * inv_sqrtpi / LaplaceFraction(x), 1 - Erf(x));
}

Expr ScaledErfc(Expr x) {
  x = Wide(x);
  return If(x > kErfcTail, inv_sqrtpi / LaplaceFraction(x), Exp(Square(x)) * (1 - Erf(x)));
}

Expr InverseErf(Expr x) {
  x = Wide(x);
  return Sign(x) * InvertErf(Abs(x), 1 - Abs(x));
}

Expr LogNormalCdf(Expr x) {
  const Expr t = Wide(x) / sqrt2;
  return If(t < 0, Log(ScaledErfc(-t) / 2) - Square(t), Log1p(-Erfc(t) / 2));
}

Expr NormalQuantile(Expr probability) {
  const Expr p = Wide(probability);
  const Expr erf = 2 * p - 1;
  return Sign(erf) * sqrt2 * InvertErf(Abs(erf), 2 * Min(p, 1 - p));
}

Expr LogGamma(Expr x) {
  x = Wide(x);
  const Expr direct = LogGammaOfPositive(Select(x < 0, 1 - x, x));
  const Expr reflected = Log(pi / Abs(Sin(pi * (x - Round(x))))) - direct;
  return Select(IsInfinite(x), kInfinity, If(x < 0, reflected, direct));
}

Expr Digamma(Expr x) {
  x = Wide(x);
  const Expr direct = DigammaOfPositive(Select(x < 0, 1 - x, x));
  const Expr reflected = direct - pi / Apply(Math::tan, {pi * (x - Round(x))});
  return Select(Eq(x, 0), -1 / x, If(x < 0, Select(IsWhole(x), kNan, reflected), direct));
}

Expr Polygamma(int64_t order, Expr x) {
  Expect(order >= 0, "expected an order of 0 or more, got ", order);
  if (order == 0) return Digamma(x);
  const double s = static_cast<double>(order) + 1;
  return (order % 2 == 0 ? -1 : 1) * std::tgamma(s) * HurwitzZeta(s, x);
}

Expr HurwitzZeta(Expr s, Expr q) {
  s = Wide(s);
  q = Wide(q);
  // The terms with a negative base are a stretch of another such sum.
  const Expr first_positive = Select(q > 0, q, q - Floor(q));
  const Expr negative_terms =
      Pow(-1, s) * (ZetaOfPositive(s, 1 - first_positive) - ZetaOfPositive(s, 1 - q));
  const Expr sum = ZetaOfPositive(s, first_positive) + If(q < 0, negative_terms, 0);
  const Expr is_pole = Eq(s, 1) || (q <= 0 && IsWhole(q));
  return Select(s < 1, kNan, Select(is_pole, kInfinity, sum));
}

Expr BesselI(int order, Expr x) {
  x = Wide(x);
  return If(Abs(x) < kBesselTail, BesselSeries(order, x), Exp(Abs(x)) * ScaledBesselTail(order, x));
}

Expr ScaledBesselI(int order, Expr x) {
  x = Wide(x);
  return If(Abs(x) < kBesselTail, Exp(-Abs(x)) * BesselSeries(order, x),
            ScaledBesselTail(order, x));
}

}  // namespace limber
